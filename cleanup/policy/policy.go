// Package policy decides what to do with one pod. Rules turn its facts, the setup and the time
// into a Plan, and hold then says whether that has to wait. It does no I/O.
package policy

import (
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Decide is the one function behind every way of running podsweep.
func Decide(facts Facts, setup Setup, now time.Time) Decision {
	s := newSituation(facts, setup, now)
	return s.evidenced(s.pendingNode(s.whileHeld(s.decide())))
}

func (s situation) decide() Decision {
	switch {
	case s.Pod.Kind == argo.Foreign:
		return Decision{Plan: Plan{Reason: NotArgoPod}}
	case !s.inSelectedNamespace():
		return Decision{Plan: Plan{Reason: NamespaceNotSelected, Stage: StageUnselected}}
	case !s.setup.servesInstance(s.Facts):
		return Decision{Plan: Plan{Reason: OtherInstance, Stage: StageOtherInstance}}
	}

	plan, due := s.stop()
	if !due {
		plan, due = s.failUnstartable()
	}
	if !due {
		return s.hold(s.collect())
	}
	stop := s.hold(plan)
	if s.setup.Stop == settings.Enforce && (plan.Action != None || !plan.Stuck) {
		return stop
	}
	// This stop is going nowhere, so it must not hold up GC.
	gc := s.hold(s.collect())
	if gc.Action.IsRead() || (gc.Action != None && s.setup.GC == settings.Enforce) {
		gc.Plan = gc.orMeanwhile(plan)
		return gc
	}
	stop.otherHalfsNext = gc.Next
	return stop
}

// Recorded reports whether the pod can go with no loss to its step: Argo has its
// result and the uploader has finished, or its workflow is gone. workflow must come from
// a live read that began after the pod's; nil means that it found none.
func Recorded(pod *argo.Pod, workflow *argo.Workflow) bool {
	s := situation{Facts: Facts{Pod: pod, Workflow: workflow}}
	if s.OwnWorkflow() == nil {
		return true
	}
	if pod.Kind == argo.ArtifactGCPod {
		// Argo reads such a pod after its workflow has completed, and never retries it.
		return pod.LabelledCompleted()
	}
	return s.deletable()
}
