package why

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	rateLimited = "rate-limit reached"
	// countedPods is the one limit on pods that finished ones count toward.
	countedPods = "count/pods"
)

var (
	exceeded = regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: \S+, limited: (\S+)`)
	// kubelets is the form of what Argo copies from a pod: a reason, and perhaps a message.
	kubelets = regexp.MustCompile(`^[A-Z][A-Za-z]*(: |$)`)
)

// isRefusal tells the API server's words from those of a pod that was there.
func isRefusal(message string) bool {
	return !kubelets.MatchString(message) && !strings.HasPrefix(message, "Pod auto-restarting")
}

// refused is for what Argo keeps trying to create. A refusal that it takes for final ends the step, and holds nothing up.
func (s *situation) refused(what, message string, since time.Time) Link {
	link := s.own(policy.CreationRefused, since, what+" is refused")
	link.Detail = message
	match := exceeded.FindStringSubmatch(message)
	switch {
	case strings.Contains(message, rateLimited):
		link.Says = what + " waits for Argo's resourceRateLimit"
		return link
	case strings.Contains(message, "quota") && match == nil:
		return link
	case match == nil:
		// The step may have waited for something else at first.
		link.Since = latest(since, s.StatusWritten)
		return s.after(policy.LongStart, link, policy.StillRefused)
	}

	link.Subject, link.Says = Subject{KindQuota, s.Namespace, match[1]}, "quota "+match[1]+" has no room for "+what
	requested, limits := amounts(match[2]), amounts(match[3])
	for name, amount := range requested {
		if limit, limited := limits[name]; limited && amount.Cmp(limit) > 0 {
			link.Says += ", and never will have"
			return s.after(patience, link, policy.QuotaFull)
		}
	}
	if limit, limited := limits[countedPods]; limited && s.lasted(since, patience) {
		if finished := s.finishedIn(s.Namespace); int64(finished.count) >= limit.Value() {
			link.State, link.Reason = Stuck, policy.QuotaFull
			link.Says += fmt.Sprintf(", as %d finished pods fill it", finished.count)
			link.Remedy, link.Command = finished.remedy(s.Workflow)
		}
	}
	return link
}

func amounts(list string) map[string]resource.Quantity {
	parsed := map[string]resource.Quantity{}
	for item := range strings.SplitSeq(list, ",") {
		name, amount, _ := strings.Cut(item, "=")
		// The parser takes its time over a large exponent, and no quota has one.
		if strings.ContainsAny(amount, "eE") {
			continue
		}
		if quantity, err := resource.ParseQuantity(amount); err == nil {
			parsed[name] = quantity
		}
	}
	return parsed
}

// finishedPods are those of a namespace that do not go by themselves.
type finishedPods struct {
	count int
	// succeeded counts, by workflow, the ones that an annotation can have deleted. most is the workflow with the most.
	succeeded map[string]int
	most      string
}

// finishedIn leaves out the pods of a workflow that may yet end, and take them along.
func (g *graph) finishedIn(namespace string) *finishedPods {
	if f := g.quotas[namespace]; f != nil {
		return f
	}
	f, mayEnd := &finishedPods{succeeded: map[string]int{}}, sets.New[string]()
	if g.quotas[namespace] = f; !g.world.Sees(namespace) {
		return f
	}
	for _, w := range g.indexed().unfinished[namespace] {
		if !waitsForRoom(g.world.Frontier(w)) {
			mayEnd.Insert(w.Name)
		}
	}
	for _, pod := range g.world.PodsIn(namespace) {
		if !pod.Terminal() || pod.Terminating() || mayEnd.Has(pod.Workflow) {
			continue
		}
		d, _ := g.world.Plan(pod)
		if cmp.Or(d.Action, d.Then) == policy.Delete && d.Due.Before(g.now.Add(policy.LongStart)) {
			continue
		}
		if f.count++; pod.Phase == corev1.PodSucceeded && pod.Kind == argo.StepPod && !pod.Keep {
			if f.succeeded[pod.Workflow]++; cmp.Or(f.succeeded[pod.Workflow]-f.succeeded[f.most], cmp.Compare(f.most, pod.Workflow)) > 0 {
				f.most = pod.Workflow
			}
		}
	}
	return f
}

func waitsForRoom(frontier *nodes.Frontier) bool {
	if frontier != nil {
		for _, wait := range frontier.Waits {
			if wait.Kind == nodes.ForPod && strings.Contains(wait.Message, countedPods) {
				return true
			}
		}
	}
	return false
}

// remedy spends the workflow's own pods before another's.
func (f *finishedPods) remedy(w *argo.Workflow) (words, command string) {
	name := f.most
	if f.succeeded[w.Name] > 0 {
		name = w.Name
	}
	if name == "" {
		return "", ""
	}
	words = fmt.Sprintf("With this annotation, podsweep deletes the pods of workflow %s that have succeeded, and their logs with them. In podMetadata it covers later steps too:", name)
	return words, fmt.Sprintf("kubectl annotate pods -n %s -l %s=%s --field-selector status.phase=Succeeded podsweep/retain-succeeded=0s --overwrite", w.Namespace, argo.WorkflowLabel, name)
}
