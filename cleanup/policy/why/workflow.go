package why

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// longSilence is a little over the time after which Argo looks at a workflow again with no cause.
const longSilence = 25 * time.Minute

// situation is one workflow while its needs are found.
type situation struct {
	*graph
	*argo.Workflow
	*argo.Course
	*parts

	pods    []*argo.Pod
	allPods bool
	// frontier is nil if the nodes are not known.
	frontier *nodes.Frontier
}

// need adds one to the workflow, and to the holders of locks that it is under.
func (s *situation) need(v *vertex, under ...string) {
	s.whole.needs = append(s.whole.needs, v)
	for _, holder := range under {
		if s.under == nil {
			s.under = map[string][]*vertex{}
		}
		s.under[holder] = append(s.under[holder], v)
	}
}

// own is a cause that lies in the workflow itself.
func (s *situation) own(reason policy.Reason, since time.Time, says string) Link {
	return Link{Subject: subjectOf(s.Workflow), State: Waiting, Reason: reason, Since: since, Says: says}
}

// findNeeds leaves a workflow that has finished with none.
func (s *situation) findNeeds() {
	s.pods, s.allPods = s.world.Pods(s.Workflow)
	switch link, halted := s.halted(); {
	case halted:
		s.need(s.add(link), s.holderIDs()...)
	case s.Completed() || s.AwaitsPods || s.Fault != "":
		s.needPods()
	default:
		s.running()
	}
	if !s.Deleted.IsZero() {
		s.needFinalizers()
	}
}

// halted covers a workflow that Argo does not run at all.
func (s *situation) halted() (Link, bool) {
	switch {
	case s.Fault != "" && !s.LabelledCompleted:
		link := s.own(policy.WorkflowUnreadable, s.Created, "it cannot be read")
		if link.Detail = s.Fault; s.idle(s.Workflow) {
			link = s.after(patience, link, policy.WorkflowUnreadable)
		}
		return link, true
	case s.Completed() || s.Fault != "":
		return Link{}, false
	case s.LabelledCompleted:
		link := s.own(policy.LabelledCompleted, s.StatusWritten, "it is labelled completed, and has not ended")
		link.State, link.Remedy = Stuck, "This gives it back to Argo:"
		link.Command = fmt.Sprintf("kubectl label workflow -n %s %s %s=false --overwrite", s.Namespace, s.Name, argo.CompletedLabel)
		return link, true
	case !s.Taken:
		return s.untaken(), true
	case s.Phase == wfv1.WorkflowUnknown:
		link := s.own(policy.ArgosTurn, s.Created, "Argo has taken it, and not started it")
		link.Detail = "Argo does that while it cannot create the workflow's PodDisruptionBudget"
		return s.after(longSilence, link, policy.NoProgress), true
	}
	return Link{}, false
}

func (s *situation) untaken() Link {
	link := s.after(patience, s.own(policy.ArgosTurn, s.Created, "no controller has taken it"), policy.NoController)
	id, known := s.world.Instance(s.Namespace)
	if link.Detail = fmt.Sprintf("its instance ID is %q, and that in Argo's ConfigMap is %q", s.Instance, id); !known {
		link.Detail = fmt.Sprintf("its instance ID is %q, and Argo's ConfigMap cannot be read", s.Instance)
	}
	if known && id != s.Instance && link.State == Stuck && len(validation.IsValidLabelValue(id)) == 0 {
		label := argo.InstanceLabel + "=" + id + " --overwrite"
		if id == "" {
			label = argo.InstanceLabel + "-"
		}
		link.Remedy, link.Command = "If it is meant for this Argo, this hands it over:", fmt.Sprintf("kubectl label workflow -n %s %s %s", s.Namespace, s.Name, label)
	}
	return link
}

// running finds the needs of a workflow that Argo has begun with, in the order of how much they tell.
func (s *situation) running() {
	if wait, waits := wholeWait(s.Workflow); waits {
		s.need(s.lockWait(wait))
		return
	}
	// The nodes of a large workflow cost a request, which one that is plainly at work is spared.
	if s.frontier = s.Frontier; s.LastHolders != nil || !s.atWork() {
		s.frontier = s.world.Frontier(s.Workflow)
	}
	if s.frontier != nil && s.frontier.Fault != nil {
		s.need(s.add(s.unreadNodes()))
		s.frontier = nil
	}
	if !s.Suspended.IsZero() {
		// Argo does nothing else for it, not even take a lock.
		s.needPods()
		s.need(s.add(s.own(policy.Suspended, s.Suspended, "it is suspended")), s.holderIDs()...)
		return
	}
	s.needPods()
	switch message := s.Message; {
	case s.Phase != wfv1.WorkflowPending:
	case postponed(s.Workflow):
		s.need(s.add(s.own(policy.ParallelismLimit, s.Created, "it waits for its turn under Argo's parallelism")))
	case strings.HasPrefix(message, "Waiting for a PVC"):
		s.need(s.add(s.refused("a volume claim", message, s.Created)))
	}
	if s.frontier != nil {
		s.needNodes()
	}
	if len(s.whole.needs) == 0 {
		s.need(s.add(s.unexplained()))
	}
}

func postponed(w *argo.Workflow) bool {
	return w.Phase == wfv1.WorkflowPending && strings.Contains(w.Course.Message, "too many workflows are already running")
}

func (s *situation) holderIDs() (ids []string) {
	for _, hold := range s.Holds {
		ids = append(ids, hold.Node)
	}
	return ids
}

func (s *situation) unreadNodes() Link {
	link := s.own(policy.WorkflowUnreadable, s.StatusWritten, "its nodes cannot be read")
	link.Detail = s.frontier.Fault.Error()
	return link
}

func (s *situation) needNodes() {
	var withPods map[string]bool
	for _, wait := range s.frontier.Waits {
		step := several("step", wait.Step, wait.Count)
		var link Link
		switch wait.Kind {
		case nodes.ForLock:
			s.need(s.lockWait(nodeWait(wait)), wait.Under...)
			continue
		case nodes.ForPod:
			if withPods == nil {
				withPods = s.nodesWithPods()
			}
			if withPods[wait.ID] || !isRefusal(wait.Message) {
				continue
			}
			link = s.refused("the pod of "+step, wait.Message, wait.Since)
		case nodes.ForAgent:
			s.need(s.agentWait(step, wait), wait.Under...)
			continue
		case nodes.ForResume:
			link = s.own(policy.Suspended, wait.Since, step+" has suspended it")
		case nodes.ForBackoff:
			link = s.own(policy.RetryBackoff, s.StatusWritten, step+" waits to be retried")
			link.Detail = wait.Message
		}
		s.need(s.add(link), wait.Under...)
	}
}

// unexplained is for a workflow that shows no cause. Between two steps, that is as it should be.
func (s *situation) unexplained() Link {
	since, daemons := s.StatusWritten, int64(0)
	for _, pod := range s.pods {
		if since = latest(since, pod.StatusWritten); pod.Daemon && !pod.Terminal() {
			daemons++
		}
	}
	since = latest(since, s.ShutdownSet)
	link := s.own(policy.ArgosTurn, since, "Argo has yet to take its next step")
	if link.Detail = s.Message; !s.lasted(since, patience) {
		link.State = Working
		return link
	}
	link.Reason, link.Says = policy.Unexplained, "nothing in it has changed"
	switch {
	case !s.allPods:
		link.Reason, link.Says = policy.OutOfSight, "not all of its pods are in sight"
	case s.frontier == nil:
		link.Says += ", and its nodes are offloaded or out of reach"
	case s.Parallelism != nil && daemons >= *s.Parallelism:
		link.State, link.Reason, link.Says = Stuck, policy.ParallelismUsedUp, fmt.Sprintf("its parallelism is %d, and it has %d daemons", *s.Parallelism, daemons)
	default:
		link.Detail = cmp.Or(link.Detail, s.unsaved())
		link.Remedy = "Argo may have missed a change, or failed to write one. This makes it look again:"
		link.Command = fmt.Sprintf("kubectl annotate workflow -n %s %s look-again=%d --overwrite", s.Namespace, s.Name, since.Unix())
		link = s.after(longSilence, link, policy.NoProgress)
	}
	return link
}

// unsaved names a node whose outputs Argo waits for.
func (s *situation) unsaved() string {
	var first string
	for id, node := range s.Nodes {
		if !node.Saved && (first == "" || id < first) {
			first = id
		}
	}
	if first == "" {
		return ""
	}
	return "Argo waits for the outputs of workflow node " + first
}
