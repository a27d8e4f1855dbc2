// Package holdings finds what ended workflows still hold, for podsweep status and podsweep report. It only reads.
package holdings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

// Holdings are what some ended workflows hold. Their names and details come from the cluster.
type Holdings struct {
	// Work has what reserves most first, and Claims the largest.
	Work   []Work  `json:"work"`
	Claims []Claim `json:"volumeClaims"`
	// Pods are those of all the Work. Reserved is what they request, and ReservedHours the same times the hours since their workflows ended.
	Pods          int            `json:"pods"`
	Reserved      argo.Resources `json:"reserved"`
	ReservedHours argo.Resources `json:"reservedHours"`
	ClaimBytes    int64          `json:"volumeClaimBytes"`
	// Incomplete is true if something could not be read. A note says what.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Held is an object, and the ended workflow above it.
type Held struct {
	Namespace string    `json:"namespace"`
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Workflow  string    `json:"workflow"`
	// Hours are those since the workflow ended.
	Hours float64 `json:"hours"`
	// Command ends the object.
	Command string `json:"command"`

	Label string `json:"-"`
}

// Work is an object that the workflow owns, with the running pods below it.
type Work struct {
	Held
	Pods     []string         `json:"pods"`
	Reserved argo.Resources   `json:"reserved"`
	Origin   aftermath.Origin `json:"origin"`
	Step     string           `json:"step,omitempty"`
	Reason   policy.Reason    `json:"reason"`
	Message  string           `json:"message"`
	Detail   string           `json:"detail,omitempty"`
	// Action is what podsweep does about it, unless it only observes or there is a Hold.
	Action   policy.Action `json:"action,omitempty"`
	Observed bool          `json:"observed,omitempty"`
	Hold     policy.Reason `json:"hold,omitempty"`
}

// Claim is a volume claim.
type Claim struct {
	Held
	Bytes int64 `json:"bytes"`
	// UsedBy names a running pod that mounts it.
	UsedBy string `json:"usedBy,omitempty"`
}

func held(o *owned.Object, w *argo.Workflow, now time.Time) Held {
	return Held{
		Namespace: o.Namespace, Kind: o.Kind.String(), Name: o.Name, UID: o.UID, Workflow: w.Name,
		Hours: max(now.Sub(cmp.Or(w.Finished, w.StatusWritten)), 0).Hours(), Command: ending(o, w), Label: aftermath.Label(o.Key),
	}
}

// ending deletes only where there is no gentler way.
func ending(o *owned.Object, parent *argo.Workflow) string {
	target := fmt.Sprintf("-n %s %s/%s", o.Namespace, word(strings.ToLower(o.Kind.String())), word(o.Name))
	patch := func(spec string) string {
		return fmt.Sprintf(`kubectl patch %s --type=merge -p '{"metadata":{"uid":%q},"spec":{%s}}'`, target, o.UID, spec)
	}
	switch {
	case o.Kind == owned.ClaimKind:
		// It stays Terminating for as long as a pod names it, even one that has finished.
		return fmt.Sprintf("kubectl delete -n %s pvc/%s --wait=false", o.Namespace, o.Name)
	case o.Work == nil || o.Ended || o.Manager != "":
		return "kubectl delete " + target
	case o.Kind == owned.JobKind:
		return patch(`"suspend":true`)
	}
	return patch(fmt.Sprintf(`"shutdown":%q`, aftermath.ChildShutdown(parent)))
}

// word quotes a name for the shell. Some kinds, such as Roles, allow nearly any.
func word(name string) string {
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

func (h *Holdings) addWork(w *argo.Workflow, p aftermath.Plan, pods []*argo.Holder, now time.Time) {
	work := Work{
		Held: held(p.Object, w, now), Origin: p.Origin, Step: p.Step(), Reason: p.Reason, Message: p.Reason.Message(), Detail: p.Detail,
		Action: p.Action, Observed: p.Hold == policy.HoldObserve, Hold: p.Hold.Reason(),
	}
	for _, pod := range pods {
		work.Pods, work.Reserved = append(work.Pods, pod.Name), work.Reserved.Plus(pod.Reserved, 1)
	}
	slices.Sort(work.Pods)
	h.Work, h.Pods = append(h.Work, work), h.Pods+len(pods)
	h.Reserved, h.ReservedHours = h.Reserved.Plus(&work.Reserved, 1), h.ReservedHours.Plus(&work.Reserved, work.Hours)
}

func (h *Holdings) sort() {
	byName := func(a, b Held) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Label, b.Label))
	}
	slices.SortFunc(h.Work, func(a, b Work) int {
		return cmp.Or(cmp.Compare(b.Reserved.GPU, a.Reserved.GPU), cmp.Compare(b.Reserved.CPU, a.Reserved.CPU),
			cmp.Compare(b.Reserved.MemoryBytes, a.Reserved.MemoryBytes), byName(a.Held, b.Held))
	})
	slices.SortFunc(h.Claims, func(a, b Claim) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), byName(a.Held, b.Held)) })
}
