package lookout

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// round is the why.World of one pass. It answers at once, and notes what is worth waiting for.
type round struct {
	*Lookout
	ctx   context.Context
	judge Judge
	now   time.Time

	// stored are the store's workflows that have a Course, or the one that the scope names.
	stored []*argo.Workflow
	// outside are the workflows that were followed. outsidePods has the namespaces whose pods all were, by workflow.
	outside     map[types.NamespacedName]*kube.Workflow
	outsidePods map[string]map[string][]*argo.Pod

	awaited []<-chan struct{}
	doubts  map[string]time.Time
	doubted bool
}

func (l *Lookout) newRound(ctx context.Context, judge Judge) *round {
	r := &round{
		Lookout: l, ctx: ctx, judge: judge, now: time.Now(), doubts: map[string]time.Time{},
		outside: map[types.NamespacedName]*kube.Workflow{}, outsidePods: map[string]map[string][]*argo.Pod{},
	}
	r.stored = l.store.Workflows(func(w *argo.Workflow) bool { return w.Course != nil || l.scope.Workflow != "" })
	for _, begin := range []func(time.Time){l.workflows.beginRound, l.pods.beginRound, l.hosts.beginRound, l.crons.beginRound, l.frontiers.beginRound} {
		begin(r.now)
	}
	for _, w := range l.workflows.all() {
		if name := nameOf(w.Workflow); !r.inStore(name) {
			r.outside[name] = w
		}
	}
	return r
}

func nameOf(w *argo.Workflow) types.NamespacedName {
	return types.NamespacedName{Namespace: w.Namespace, Name: w.Name}
}

func (r *round) await(answered <-chan struct{}) {
	if n := len(r.awaited); n == 0 || r.awaited[n-1] != answered {
		r.awaited = append(r.awaited, answered)
	}
}

// inStore takes an empty name for all the workflows of the namespace.
func (r *round) inStore(name types.NamespacedName) bool {
	return r.store.Covers(name.Namespace) && (r.scope.Workflow == "" || r.scope.Workflow == name.Name)
}

// asked leaves out another podsweep's workflows, but not one that no Argo has taken. A selector is about pods, and so takes the workflows of its pods.
func (r *round) asked() []*argo.Workflow {
	return slices.DeleteFunc(slices.Clone(r.stored), func(w *argo.Workflow) bool {
		if r.scope.Workflow != "" {
			return false
		}
		facts := policy.Facts{Workflow: w, Namespace: r.store.Namespace(w.Namespace)}
		return !r.judge.Serves(facts) || (r.scope.Selector != "" && len(r.store.PodsOf(nameOf(w))) == 0)
	})
}

func (r *round) Workflows() iter.Seq[*argo.Workflow] {
	all := slices.Clone(r.stored)
	for _, w := range r.outside {
		all = append(all, w.Workflow)
	}
	return slices.Values(slices.DeleteFunc(all, func(w *argo.Workflow) bool { return w.Course == nil }))
}

func (r *round) Sees(namespace string) bool {
	return r.inStore(types.NamespacedName{Namespace: namespace}) ||
		(r.forPerson && r.workflows.get(r, kube.Query{Namespace: namespace}, kube.Query{}) != nil)
}

func (r *round) Frontier(w *argo.Workflow) *nodes.Frontier {
	if w.Course.Frontier != nil || w.Offloaded || r.client == nil {
		return w.Course.Frontier
	}
	return r.frontiers.get(r, w)
}

func (r *round) Pods(w *argo.Workflow) (_ []*argo.Pod, all bool) {
	if r.inStore(nameOf(w)) {
		return r.store.PodsOf(nameOf(w)), r.scope.Selector == ""
	}
	wide := kube.Query{Namespace: w.Namespace, Labels: argo.WorkflowLabel}
	if byWorkflow := r.outsidePods[w.Namespace]; byWorkflow != nil {
		return byWorkflow[w.Name], true
	}
	pods := r.pods.get(r, kube.Query{Namespace: w.Namespace, Labels: argo.WorkflowLabel + "=" + w.Name}, wide)
	byWorkflow := map[string][]*argo.Pod{}
	for _, pod := range pods {
		if pod.Kind != argo.Foreign {
			byWorkflow[pod.Workflow] = append(byWorkflow[pod.Workflow], pod)
		}
	}
	if m := r.pods.mirrors[wide]; m != nil && m.held != nil {
		r.outsidePods[w.Namespace] = byWorkflow
	}
	return byWorkflow[w.Name], pods != nil
}

func (r *round) PodsIn(namespace string) []*argo.Pod {
	if r.inStore(types.NamespacedName{Namespace: namespace}) {
		return r.store.PodsIn(namespace)
	}
	all := kube.Query{Namespace: namespace, Labels: argo.WorkflowLabel}
	return slices.Collect(maps.Values(r.pods.get(r, all, all)))
}

func (r *round) Plan(pod *argo.Pod) (policy.Decision, policy.Burden) {
	facts, stored := r.store.Facts(pod.UID)
	if !stored {
		facts = policy.Facts{Pod: pod, Seen: r.now, Workflow: asFollowed(r.outside[store.WorkflowOf(pod)]), Namespace: r.store.Namespace(pod.Namespace)}
	}
	d, facts := r.judge.Foresee(facts, r.now)
	return d, policy.Weigh(facts, d.Plan, r.now)
}

// asFollowed has a large workflow pass for an offloaded one. Its nodes were not kept, which is not the same as that none has ended.
func asFollowed(w *kube.Workflow) *argo.Workflow {
	if w == nil {
		return nil
	}
	unread := *w.Workflow
	unread.Offloaded = w.Offloaded || w.Large()
	return &unread
}

func (r *round) Host(name string) *argo.Host {
	query := kube.Query{}
	if r.scope.Workflow != "" {
		query = kube.Named("", name)
	}
	return r.hosts.get(r, query, kube.Query{})[types.NamespacedName{Name: name}]
}

func (r *round) Hosts() []*argo.Host {
	return slices.Collect(maps.Values(r.hosts.get(r, kube.Query{}, kube.Query{})))
}

func (r *round) Cron(namespace, name string) *argo.Cron {
	if !r.forPerson {
		return nil
	}
	return r.crons.get(r, kube.Query{Namespace: namespace}, kube.Query{})[types.NamespacedName{Namespace: namespace, Name: name}]
}

func (r *round) Deleted(name string) bool {
	namespace := r.store.Namespace(name)
	return namespace != nil && namespace.Terminating
}

func (r *round) Instance(namespace string) (id string, known bool) {
	return r.judge.Instance(namespace)
}

// Lasted has a person wait for the answer.
func (r *round) Lasted(what string, period time.Duration) bool {
	since := cmp.Or(r.Lookout.doubts[what], r.now)
	if r.doubts[what] = since; !r.forPerson {
		return r.now.Sub(since) >= period
	}
	if r.now.Sub(since) < personsDoubt && !r.doubted {
		later := make(chan struct{})
		time.AfterFunc(doubtInterval, func() { close(later) })
		r.doubted = true
		r.await(later)
	}
	return r.now.Sub(since) >= personsDoubt
}
