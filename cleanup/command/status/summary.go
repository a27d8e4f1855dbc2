package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

// Summary is a Status in figures. Its names, causes and notes come from the cluster.
type Summary struct {
	Total Figures `json:"total"`
	// Namespaces has those with anything to show, the worst first.
	Namespaces []Figures `json:"namespaces"`
	// RootCauses has the one that holds up most first.
	RootCauses []RootCause `json:"rootCauses"`
	// HeldWorkflows has the one that has waited longest first.
	HeldWorkflows []HeldWorkflow `json:"heldWorkflows"`
	// LeftRunning is what ended workflows still hold. A dry run does not look for that.
	LeftRunning   *holdings.Holdings `json:"leftRunning,omitempty"`
	ArgoCleanup   ArgoCleanup        `json:"argoCleanup"`
	Sidecars      []Sidecar          `json:"sidecars,omitempty"`
	Installs      []string           `json:"installs,omitempty"`
	InstallStates []state.Standing   `json:"installStates,omitempty"`
	Notes         []string           `json:"notes,omitempty"`
}

// Figures are those of one namespace, or of all. A pod counts only once it has had the time that a running podsweep takes.
type Figures struct {
	Namespace string     `json:"namespace,omitempty"`
	Pods      int        `json:"pods"`
	Workflows why.Counts `json:"workflows"`
	// HeldWorkflows wait for cleanup: for a leftover container to be stopped, or for a pod to make way.
	HeldWorkflows      int `json:"heldWorkflows"`
	LongestHeldSeconds int `json:"longestHeldSeconds"`
	// LeftoverPods still run after their work. Reserved is what they request, and ReservedHours the same times the hours so far.
	LeftoverPods  int            `json:"leftoverPods"`
	Reserved      argo.Resources `json:"reserved"`
	ReservedHours argo.Resources `json:"reservedHours"`
	// OverduePods have finished, and wait for a label or a delete.
	OverduePods int `json:"overduePods"`
	// HungPods are stuck or hold up a workflow. Hangs has them by cause, the most first.
	HungPods int    `json:"hungPods"`
	Hangs    []Hang `json:"hangs"`
	// StuckPods are those of them that are stuck.
	StuckPods []Hang `json:"stuckPods"`
	// WouldDo counts the pods that an action is due on.
	WouldDo map[policy.Action]int `json:"wouldDo"`
}

// Hang counts the pods that hang for one reason.
type Hang struct {
	Reason policy.Reason `json:"reason"`
	// Cause is the kubelet's or the scheduler's word for it, if there is one.
	Cause string `json:"cause,omitempty"`
	Pods  int    `json:"pods"`
}

// HeldWorkflow is a workflow that waits for cleanup.
type HeldWorkflow struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Since     time.Time `json:"since"`
}

// Summary adds up the pods and workflows as they are at that time.
func (s Status) Summary(now time.Time) Summary {
	total, byNamespace, held := newFigures(""), map[string]*Figures{}, map[types.NamespacedName]time.Time{}
	in := func(namespace string) *Figures {
		if byNamespace[namespace] == nil {
			byNamespace[namespace] = newFigures(namespace)
		}
		return byNamespace[namespace]
	}
	total.Workflows = s.Counts()
	for i := range s.Workflows {
		in(s.Workflows[i].Namespace).Workflows.Add(s.Workflows[i].State)
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		total.add(pod, now)
		in(pod.Namespace).add(pod, now)
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Workflow}
		if since := pod.heldSince(now); !since.IsZero() && (held[name].IsZero() || since.Before(held[name])) {
			held[name] = since
		}
	}

	for _, work := range ptr.Deref(s.Holdings, holdings.Holdings{}).Work {
		if work.Action != policy.None {
			total.WouldDo[work.Action] += len(work.Pods)
			in(work.Namespace).WouldDo[work.Action] += len(work.Pods)
		}
	}

	summary := Summary{
		Namespaces: []Figures{}, RootCauses: rootCauses(s.Workflows), HeldWorkflows: []HeldWorkflow{}, ArgoCleanup: judgeArgo(s.Pods, now),
		LeftRunning: s.Holdings, Sidecars: s.Sidecars, Installs: s.Installs, InstallStates: s.Standings, Notes: s.Notes,
	}
	for name, since := range held {
		summary.HeldWorkflows = append(summary.HeldWorkflows, HeldWorkflow{name.Namespace, name.Name, since})
		for _, f := range []*Figures{total, byNamespace[name.Namespace]} {
			f.HeldWorkflows, f.LongestHeldSeconds = f.HeldWorkflows+1, max(f.LongestHeldSeconds, int(now.Sub(since).Seconds()))
		}
	}
	slices.SortFunc(summary.HeldWorkflows, func(a, b HeldWorkflow) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, f := range slices.SortedFunc(maps.Values(byNamespace), worstFirst) {
		if f.Workflows.Stuck+f.Workflows.Waiting+f.HungPods+f.LeftoverPods+f.OverduePods+len(f.WouldDo) > 0 {
			summary.Namespaces = append(summary.Namespaces, f.sorted())
		}
	}
	summary.Total = total.sorted()
	return summary
}

func newFigures(namespace string) *Figures {
	return &Figures{Namespace: namespace, Hangs: []Hang{}, StuckPods: []Hang{}, WouldDo: map[policy.Action]int{}}
}

func lasting(since, now time.Time) bool { return !since.IsZero() && now.Sub(since) > overdueAfter }

// heldSince is zero unless the pod's workflow has long waited for cleanup.
func (p *Pod) heldSince(now time.Time) time.Time {
	since := p.LeftoverSince
	if p.stage == policy.StageMakingWay {
		since = p.At
	}
	if !p.HoldsUp || !lasting(since, now) {
		return time.Time{}
	}
	return since
}

func (f *Figures) add(pod *Pod, now time.Time) {
	f.Pods++
	if lasting(pod.LeftoverSince, now) {
		f.LeftoverPods++
		f.Reserved, f.ReservedHours = f.Reserved.Plus(pod.Reserves, 1), f.ReservedHours.Plus(pod.Reserves, now.Sub(pod.LeftoverSince).Hours())
	}
	due := pod.Action != policy.None && !pod.At.After(now)
	if due {
		f.WouldDo[pod.Action]++
	}
	if finished := pod.Phase == corev1.PodSucceeded || pod.Phase == corev1.PodFailed; finished && ((due && lasting(pod.At, now)) || pod.duty.late(now)) {
		f.OverduePods++
	}
	if pod.Is(Stuck) {
		f.StuckPods = withHang(f.StuckPods, pod)
	}
	if pod.Is(Stuck) || !pod.heldSince(now).IsZero() {
		f.Hangs, f.HungPods = withHang(f.Hangs, pod), f.HungPods+1
	}
}

func withHang(hangs []Hang, pod *Pod) []Hang {
	i := slices.IndexFunc(hangs, func(h Hang) bool { return h.Reason == pod.Reason && h.Cause == pod.Cause })
	if i < 0 {
		i, hangs = len(hangs), append(hangs, Hang{Reason: pod.Reason, Cause: pod.Cause})
	}
	hangs[i].Pods++
	return hangs
}

func (f *Figures) sorted() Figures {
	for _, hangs := range [][]Hang{f.Hangs, f.StuckPods} {
		slices.SortFunc(hangs, func(a, b Hang) int {
			return cmp.Or(b.Pods-a.Pods, cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Cause, b.Cause))
		})
	}
	return *f
}

func worstFirst(a, b *Figures) int {
	return cmp.Or(b.Workflows.Stuck-a.Workflows.Stuck, b.HungPods-a.HungPods, b.Workflows.Waiting-a.Workflows.Waiting,
		b.LeftoverPods-a.LeftoverPods, b.OverduePods-a.OverduePods, cmp.Compare(a.Namespace, b.Namespace))
}
