package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// idle is true if no step of a workflow has a pod that has yet to end. A daemon is no step.
func (g *graph) idle(w *argo.Workflow) bool {
	idle, known := g.idleness[w.UID]
	if !known {
		pods, _ := g.world.Pods(w)
		idle = !slices.ContainsFunc(pods, func(pod *argo.Pod) bool {
			return w.Owns(pod) && pod.Kind == argo.StepPod && !pod.Terminal() && !pod.Daemon
		})
		g.idleness[w.UID] = idle
	}
	return idle
}

// atWork is true if a step's pod runs, as far as that shows without its plan.
func (s *situation) atWork() bool {
	return slices.ContainsFunc(s.pods, func(pod *argo.Pod) bool {
		return s.Owns(pod) && pod.Kind == argo.StepPod && !pod.Terminal() && !pod.Daemon && pod.HeldBy == nil
	})
}

func (s *situation) nodesWithPods() map[string]bool {
	ids := map[string]bool{}
	for _, pod := range s.pods {
		ids[pod.NodeID] = s.Owns(pod)
	}
	return ids
}

// needPods has the oldest of the pods that are alike stand for the rest, so that a fan-out costs no more than a step.
func (s *situation) needPods() {
	type likeness struct {
		kind        Kind
		state       State
		reason      policy.Reason
		host, under string
	}
	type group struct {
		link  Link
		pod   *argo.Pod
		under []string
		count int
	}
	var groups []*group
	alike := map[likeness]*group{}
	for _, pod := range s.pods {
		settled := pod.Kind == argo.StepPod && pod.Terminal() && pod.LabelledCompleted()
		if settled || !s.Owns(pod) || (pod.Kind == argo.AgentPod && s.frontier != nil) {
			continue
		}
		link, counts := s.podLink(pod)
		if !counts {
			continue
		}
		var under []string
		if s.frontier != nil {
			under = s.frontier.Under[pod.NodeID]
		}
		key := likeness{kind: link.Kind, state: link.State, reason: link.Reason, under: strings.Join(under, " ")}
		if link.Kind == KindHost {
			key.host = link.Name
		}
		same := alike[key]
		if same == nil {
			same = &group{link: link, pod: pod, under: under}
			alike[key], groups = same, append(groups, same)
		}
		if same.count++; cmp.Or(link.Since.Compare(same.link.Since), cmp.Compare(pod.Name, same.pod.Name)) < 0 {
			same.link, same.pod = link, pod
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(a.link.Since.Compare(b.link.Since), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	for _, same := range groups {
		same.link.Says = fmt.Sprintf(same.link.Says, several("pod", same.pod.Name, same.count))
		if same.link.Reason == policy.AwaitingChild {
			s.need(s.add(same.link, s.children(s.Workflow)), same.under...)
		} else {
			s.need(s.add(same.link), same.under...)
		}
	}
}

// podLink says whether the workflow needs anything of a pod. What the link Says is a format, with a place for the pod.
func (s *situation) podLink(pod *argo.Pod) (_ Link, counts bool) {
	d, burden := s.world.Plan(pod)
	runs := !pod.Terminal() && !pod.Terminating()
	// A daemon that is ready, and an agent, only serve the steps.
	works := runs && burden.Leftover.IsZero() && (pod.HeldBy == nil || !burden.HoldsUp) && !d.Stuck &&
		(pod.Kind == argo.ArtifactGCPod || (pod.Kind == argo.StepPod && !pod.Daemon && !s.Completed()))
	if s.untouchedSince(pod) {
		return Link{Subject: subjectOf(s.Workflow), State: Stuck, Reason: policy.ArgoNotActing, Since: pod.StatusWritten, Says: "Argo has not touched it since %s ended"}, true
	}
	needed := works || burden.HoldsUp
	if needed || pod.Kind == argo.AgentPod {
		if link, lost := s.onLostHost(pod, d.Plan); lost {
			return link, true
		}
	}
	// Its cluster node is Ready, and the kubelet has yet to take back the mark on the pod.
	if pod.HeldBy != nil && pod.HeldBy.Stage == argo.Unheard && burden.Leftover.IsZero() && runs {
		works = pod.Kind != argo.AgentPod && !pod.Daemon
		needed = works
	}
	if !needed {
		return Link{}, false
	}

	link := planned(Subject{KindPod, pod.Namespace, pod.Name}, d.Plan)
	switch {
	case works && s.awaitsChild(pod):
		return Link{Subject: link.Subject, State: Waiting, Reason: policy.AwaitingChild, Since: pod.Created, Says: "%s waits for a child workflow"}, true
	case works:
		return Link{Subject: link.Subject, State: Working, Reason: policy.StepWorking, Since: pod.Created, Says: "%s is at work"}, true
	case !burden.Leftover.IsZero():
		link.Since, link.Says = burden.Leftover, "%s outlives its step"
		if slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.Role == argo.Sidecar && c.State != argo.Exited }) {
			link.Kind, link.Says = KindSidecar, "a sidecar of %s outlives its step"
		}
	case pod.Terminating():
		link.Since, link.Says = pod.DeleteBy.Add(-pod.Grace), "%s is being deleted"
	case pod.Kind == argo.ArtifactGCPod && pod.Terminal():
		link.Since, link.Says = pod.StatusWritten, "%s could not delete its artifacts"
	case pod.Terminal():
		link.Since, link.Says = pod.StatusWritten, "Argo has not gone on since %s ended"
	case pod.HeldBy != nil:
		link = s.heldUp(link, pod)
	default:
		link.Since, link.Says = pod.StatusWritten, "%s has not ended"
	}
	return s.unattended(link, pod, d), true
}

func planned(subject Subject, d policy.Plan) Link {
	link := Link{Subject: subject, State: Waiting, Reason: d.Reason, Detail: d.Detail, ByPod: true}
	if link.Remedy, link.Command = d.Pasteable(); d.Stuck {
		link.State = Stuck
	}
	return link
}

// untouchedSince is for a workflow whose nodes cannot tell what Argo has recorded. Each change to them shows in its status all the same.
// A daemon's node, and one that was shut down, end before their pods.
func (s *situation) untouchedSince(pod *argo.Pod) bool {
	return s.Offloaded && !s.Completed() && !s.Shutdown.Enabled() && pod.Kind == argo.StepPod && pod.Terminal() && !pod.Daemon &&
		s.StatusWritten.Before(pod.StatusWritten) && s.lasted(pod.StatusWritten, patience) && s.idle(s.Workflow)
}

func (s *situation) heldUp(link Link, pod *argo.Pod) Link {
	held := pod.HeldBy
	link.Since, link.Says = held.Since, "%s has not started"
	switch held.Stage {
	case argo.Unready:
		link.Says = "the daemon in %s is not Ready"
	case argo.Crashing:
		link.Since, link.Says = pod.Created, "the agent in %s keeps exiting"
	case argo.Unplaced:
		link.Says = "no cluster node takes %s"
	case argo.Queued:
		link.Says = "%s waits for room"
		// An older scheduler says the same of a resource that is used up, and of one that nobody has.
		if lacks := held.Lacks(); len(lacks) > 0 && s.lasted(held.Since, policy.LongStart) {
			if missing := s.onNoHost(lacks); missing != "" {
				link.State, link.Reason, link.ByPod = Stuck, policy.Unschedulable, false
				link.Says = "%s asks for " + string(missing) + ", which no cluster node has"
			}
		}
	case argo.Preparing, argo.Pulling, argo.Creating, argo.NativeStart, argo.Unheard:
	}
	return link
}

// unattended is stuck on an action that has long been due. Stock Argo has the pod's grace period for it, and a pause is somebody's choice.
func (s *situation) unattended(link Link, pod *argo.Pod, d policy.Decision) Link {
	switch {
	case d.Stuck || d.Action == policy.None:
	case d.Delayed():
		link.Reason = d.Hold.Reason()
	case s.lasted(d.Due, patience+pod.Grace):
		link.State, link.Reason, link.ByPod = Stuck, policy.NobodyCleansUp, false
		link.Detail = cmp.Or(link.Detail, fmt.Sprintf("%s is due: %s", d.Action, d.Reason.Message()))
	}
	return link
}

// agentWait is for HTTP and plugin steps.
func (s *situation) agentWait(step string, wait nodes.Wait) *vertex {
	i := slices.IndexFunc(s.pods, func(pod *argo.Pod) bool { return pod.Kind == argo.AgentPod && s.Owns(pod) })
	if i < 0 {
		link := s.own(policy.ArgosTurn, wait.Since, step+" waits for an agent pod")
		if s.allPods && s.lasted(wait.Since, patience) {
			link.Reason, link.Detail = policy.Unexplained, "Argo does not say why it has made none. A full quota does this"
		}
		return s.add(link)
	}
	link, counts := s.podLink(s.pods[i])
	if counts {
		link.Says = fmt.Sprintf(link.Says, "pod "+s.pods[i].Name)
		return s.add(link)
	}
	link = s.own(policy.StepWorking, wait.Since, step+" is at work in the agent")
	link.State, link.Detail = Working, wait.Message
	return s.add(link)
}
