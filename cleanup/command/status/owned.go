package status

import (
	"context"
	"fmt"
	"slices"

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

// holdings finds what the scope's ended workflows hold, of those that are wanted.
func (v *survey) holdings(ctx context.Context, wanted func(*argo.Workflow) bool) (*holdings.Holdings, []string) {
	q := holdings.Question{Known: v.store.Workflows(func(*argo.Workflow) bool { return true }), Named: v.scope.Workflow != "", Judge: v.judgeOwned}
	q.Ended = slices.DeleteFunc(slices.Clone(q.Known), func(w *argo.Workflow) bool { return !w.Completed() || !wanted(w) })
	return v.search.Find(ctx, q)
}

// unresumed tells of the Jobs that a workflow which was asked about by name may wait for in vain since its retry.
func (v *survey) unresumed(ctx context.Context) (notes []string) {
	for _, w := range v.store.Workflows(func(w *argo.Workflow) bool { return v.scope.Workflow != "" && w.Course != nil && w.Course.Retried }) {
		// Whoever may not list Jobs cannot resume one either.
		jobs, _, _ := v.client.Jobs(kube.Query{Namespace: w.Namespace}).List(ctx)
		for _, job := range jobs {
			if job.Halted && (aftermath.Case{Parent: w}).Retried(job) {
				notes = append(notes, fmt.Sprintf("Job %s is still suspended from before the retry. To resume it: %s", job.Name, job.Resumption()))
			}
		}
	}
	return notes
}

// askedAbout goes by the same rules as the list of workflows.
func (v *survey) askedAbout(w *argo.Workflow) bool {
	return v.scope.Workflow != "" || (v.Serves(policy.Facts{Workflow: w}) && (v.scope.Selector == "" || len(v.store.PodsOf(w.Object().NamespacedName)) > 0))
}

// judgeOwned takes the settings of the first podsweep that serves the workflow.
func (p picture) judgeOwned(c aftermath.Case) (aftermath.Case, policy.Setup) {
	c.Namespace = p.store.Namespace(c.Parent.Namespace)
	j, pods := p.panel.fallback, p.store.PodsOf(c.Parent.Object().NamespacedName)
	for _, running := range slices.Backward(p.panel.running) {
		if running.servesWorkflow(c, pods) {
			j = running
		}
	}
	c.NamespaceDenied = j.install.MayNotRead(c.Parent.Namespace)
	return c, j.setup
}

func (j *judge) servesWorkflow(c aftermath.Case, pods []*argo.Pod) bool {
	return j.scope.ServesNamespace(c.Parent.Namespace) && (c.Namespace == nil || j.namespaces.Matches(c.Namespace.Labels)) &&
		(c.Parent.Instance == j.setup.Argo.InstanceID || !j.knowsInstance()) &&
		(j.pods.Empty() || slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return j.pods.Matches(pod.Labels) }))
}

// ownedOnResume returns the Jobs and child workflows that only the pause keeps from being stopped, as batches of the pods that would end.
func (v *survey) ownedOnResume(ctx context.Context) (due []Batch, notes []string) {
	found, notes := v.holdings(ctx, func(w *argo.Workflow) bool {
		c, setup := v.judgeOwned(aftermath.Case{Parent: w})
		return !w.Cut().IsZero() && setup.Pause.Stop && c.Mode(setup).On()
	})
	for _, work := range found.Work {
		if work.Hold == policy.Paused {
			due = append(due, Batch{batchKey{work.Namespace, work.Action, work.Reason, work.Label}, work.Pods})
		}
	}
	return due, notes
}
