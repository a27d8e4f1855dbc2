package policy

import (
	"slices"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// nextInOrder takes the mains, then the uploader, then sidecars, and last those that carry the others' traffic.
func (s situation) nextInOrder(why trigger) (Plan, bool) {
	mains, uploader, sidecars := s.running(argo.Main, argo.PossibleMain), s.running(argo.Wait), s.running(argo.Sidecar)
	if only := s.setup.Demand.Containers; len(only) > 0 {
		asked := func(c argo.Container) bool { return c.State == argo.Running && slices.Contains(only, c.Name) }
		named := s.containers(asked)
		switch {
		case len(named) == 0:
			return Plan{}, false
		case slices.ContainsFunc(mains, asked) && s.daemonStillRead():
			return s.stopDaemon(named, why), true
		}
		return s.climb(named, why), true
	}

	switch {
	case s.pending() && s.ended() && len(mains)+len(uploader) == 0 && !s.kept():
		if !s.deletable() {
			return s.unrecorded(), true
		}
		return Plan{Action: Delete, Grace: s.Pod.Grace, Reason: why.reason, Due: why.since}, true
	case len(mains) > 0 && s.daemonStillRead():
		return s.stopDaemon(mains, why), true
	case len(mains) > 0 && s.node().Succeeded && !s.recorded():
		// This daemon can be neither labelled nor safely stopped until the uploader has reported.
		if len(uploader) == 0 {
			return s.unrecorded(), true
		}
		return s.climb(uploader, why), true
	case len(mains) > 0:
		d := s.climb(mains, why)
		// The deadline would end the uploader along with them, so it goes first.
		if len(uploader) > 0 && d.Stage == stageLastResort {
			return s.climb(uploader, why), true
		}
		return d, true
	case len(uploader) > 0:
		return s.climb(uploader, why), true
	case len(sidecars) > 0:
		why.since = latest(why.since, s.Pod.LastExit)
		return s.stopSidecars(sidecars, why), true
	}
	return s.restarting(why)
}

// restarting covers a container that the kubelet is about to start again. It may do so for ever, and no signal reaches it meanwhile.
func (s situation) restarting(why trigger) (Plan, bool) {
	waiting := s.containers(func(c argo.Container) bool {
		return c.State == argo.NotStarted && c.Restarted && (c.MayRestart || c.OwnPolicy)
	})
	if len(waiting) == 0 {
		return Plan{}, false
	}
	d := s.unsignalled(waiting[0], why, ContainerRestarts)
	d.Containers, d.nativeWouldHelp = argo.ContainerNames(waiting), d.Stage == stageLastResort
	return d, true
}

// daemonStillRead is true for a daemon that has Succeeded while Argo still reads its
// pod: Argo would take the exit for a failure, and rewrite the node.
func (s situation) daemonStillRead() bool {
	node := s.node()
	return node.Succeeded && node.Saved && !s.Pod.LabelledCompleted() && !s.workflowCompleted()
}

// stopDaemon labels the pod first. Where it must not, it does what Argo does, and keeps anything harsher for the workflow's end.
func (s situation) stopDaemon(containers []argo.Container, why trigger) Plan {
	if !s.labelWouldHide() {
		return Plan{Action: Label, Reason: why.reason, Due: why.since}
	}
	d := s.climb(containers, why)
	if !d.Stuck && (d.Action == Term || d.Stage == stageGrace || d.Stage == stageArgosTurn || d.Stage == stageFinishing) {
		return d
	}
	waiting := Plan{Reason: AwaitingWorkflowEnd, Stage: stageSpared, Containers: d.Containers}
	if i := slices.IndexFunc(containers, func(c argo.Container) bool { return c.Stop != nil && c.Stop.Undeliverable != "" }); i >= 0 {
		waiting.Containers = []string{containers[i].Name}
		return s.retryTerm(containers[i], waiting)
	}
	return waiting
}

// stopSidecars keeps the network up for the others, unless they are stuck.
func (s situation) stopSidecars(sidecars []argo.Container, why trigger) Plan {
	var others, network []argo.Container
	for _, c := range sidecars {
		if c.Traits.Network {
			network = append(network, c)
		} else {
			others = append(others, c)
		}
	}
	if len(others) == 0 {
		return s.climb(network, why)
	}
	d := s.climb(others, why)
	if !d.Stuck || (d.Action != None && d.Action != Term) || len(network) == 0 {
		return d
	}
	last := s.climb(network, why)
	if last.Action != None {
		return last
	}
	d.Next = earliest(d.Next, last.Next)
	return d
}
