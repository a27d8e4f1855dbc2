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

// retention decides on a pod that podGC keeps.
func (s situation) retention() Decision {
	if d, given := s.ownRetention(); given {
		return d
	}
	succeeded := s.Workflow.Phase == wfv1.WorkflowSucceeded
	period, source := s.settings.RetainFailed, "the operator"
	if succeeded {
		period = s.settings.RetainSucceeded
	}
	for i, asked := range s.teams() {
		if r := asked.Retention(succeeded); r.Given && s.teamsCount() {
			period, source = periodOf(r), [...]string{"the Namespace", "the Workflow", "the pod"}[i]
		}
	}
	if period == nil || !s.Workflow.Completed() {
		return Decision{Reason: Kept}
	}
	return setBy(s.deleteAfterWorkflow(*period, Retention), period, source)
}

// ownRetention goes by how the pod itself ended, and counts from then, so that one step's pod can go while its workflow runs.
func (s situation) ownRetention() (d Decision, given bool) {
	asked := s.Pod.Team.Retention(s.stepSucceeded())
	switch {
	case !s.teamsCount() || !s.Pod.Terminal() || !asked.Given:
		return Decision{}, false
	case asked.Off:
		return Decision{Reason: Kept}, true
	}
	return setBy(s.deleteAfterPod(asked.After, Retention), &asked.After, "the pod"), true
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

func setBy(d Decision, period *time.Duration, source string) Decision {
	if d.Reason == Retention {
		d.Detail = "a retention period of " + text.Duration(period) + ", set by " + source
	}
	return d
}
