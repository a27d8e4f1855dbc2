package policy

import (
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/text"
)

const theOperator = "the operator"

// retention decides on a pod that podGC keeps.
func (s situation) retention() Plan {
	if d, given := s.ownRetention(); given {
		return d
	}
	succeeded := s.Workflow.Phase == wfv1.WorkflowSucceeded
	period, source := s.setup.RetainFailed, theOperator
	if succeeded {
		period = s.setup.RetainSucceeded
	}
	for i, asked := range s.teams() {
		if r := asked.Retention(succeeded); r.Given && s.setup.TeamSettings {
			period, source = periodOf(r), [...]string{"the Namespace", "the Workflow", "the pod"}[i]
		}
	}
	if period == nil || !s.Workflow.Completed() {
		return Plan{Reason: Kept, Stage: stageStaying}
	}
	return byRetention(s.deleteAfterWorkflow(*period, Retention), period, source)
}

// ownRetention goes by how the pod itself ended, and counts from then, so that one step's pod can go while its workflow runs.
func (s situation) ownRetention() (d Plan, given bool) {
	asked := s.Pod.Team.Retention(s.stepSucceeded())
	switch {
	case !s.setup.TeamSettings || !s.Pod.Terminal() || !asked.Given:
		return Plan{}, false
	case asked.Off:
		return Plan{Reason: Kept, Stage: stageStaying}, true
	}
	return byRetention(s.deleteAfterPod(asked.After, Retention), &asked.After, "the pod"), true
}

// stepSucceeded forgives a sidecar that was killed, as Argo does. It cannot ask the node, which is not read for a pod that has settled.
func (s situation) stepSucceeded() bool {
	spoilt := func(c argo.Container) bool {
		return c.State != argo.Exited || (c.ExitCode != 0 && (c.Role != argo.Sidecar || !killed(c)))
	}
	return s.Pod.Phase == corev1.PodSucceeded || (s.mainsExited() && !slices.ContainsFunc(s.Pod.Containers, spoilt))
}

func periodOf(r team.Period) *time.Duration {
	if r.Off {
		return nil
	}
	return &r.After
}

// byRetention marks the delete that a period leads to, and says whose the period is.
func byRetention(d Plan, period *time.Duration, source string) Plan {
	if !d.Stuck {
		d.capped, d.ByTeam, d.Detail = true, source != theOperator, "a retention period of "+text.Duration(period)+", set by "+source
	}
	return d
}
