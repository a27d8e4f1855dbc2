package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/lookout"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

const unservedWarning = "no podsweep that was found serves this pod"

// picture is what it takes to tell the state of the pods in a store.
type picture struct {
	store *store.Store
	panel *panel
	// events is nil for a controller's own store, which reads Events itself.
	events *eventLog
	named  []*argo.Pod
}

// Of returns the state of a controller's own pods and workflows, once it has listed them. It makes no request.
func Of(ctx context.Context, facts *store.Store, sc scope.Scope) (_ Status, listed bool) {
	setup, _ := facts.Setup()
	own := &judge{setup: setup, own: true}
	own.noteHolds()
	status, _ := picture{store: facts, panel: &panel{fallback: own}}.take()
	status.Workflows = lookout.New(nil, facts, sc).Look(ctx, lookout.Own(facts), 0)
	return status, facts.Listed()
}

// take also says whether a decision still waits for a live read.
func (p picture) take() (status Status, reading bool) {
	now := time.Now()
	views, _ := p.store.Views()
	status.Pods = make([]Pod, 0, len(views))
	for _, pod := range p.named {
		if pod.Kind == argo.Foreign {
			status.Pods = append(status.Pods, describe(pod, policy.Decision{Plan: policy.Plan{Reason: policy.NotArgoPod}}, policy.Burden{}, nil, now))
		}
	}

	offloaded, others, seated, missed := sets.New[string](), sets.New[string](), map[*judge]bool{}, map[*judge]bool{}
	for _, known := range views {
		j, served := p.panel.seat(known.Facts)
		pod := p.judge(j, known.Facts, now)
		if pod.stage == policy.StageUnselected {
			continue
		}
		if pod.stage == policy.StageOtherInstance && len(p.named) == 0 {
			others.Insert(fmt.Sprintf("%q", j.setup.Argo.InstanceID))
			continue
		}
		if !served {
			pod.Warnings = append(pod.Warnings, unservedWarning)
			for _, silent := range p.panel.silent {
				missed[silent] = missed[silent] || silent.serves(known.Facts)
			}
		}
		if pod.Offloaded {
			offloaded.Insert(pod.Workflow)
		}
		seated[j], reading = true, reading || awaitsRead(known)
		status.Pods = append(status.Pods, pod)
	}
	slices.SortFunc(status.Pods, byUrgency)

	status.Notes, status.Standings = slices.Clone(p.panel.notes), p.panel.standings(missed)
	for _, j := range append(slices.Clone(p.panel.running), p.panel.fallback) {
		if seated[j] || len(p.panel.running) == 0 {
			status.Notes = append(status.Notes, j.notes...)
		}
		if seated[j] && j != p.panel.fallback {
			status.Installs = append(status.Installs, j.install.Name.String())
		}
	}
	if len(offloaded) > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("Workflow %s: %s", text.Some(sets.List(offloaded)), policy.NodesOffloaded.Message()))
	}
	if len(others) > 0 {
		status.Notes = append(status.Notes, "Pods of Argo instances other than "+text.Some(sets.List(others))+" are left out: see --instance-id.")
	}
	status.Notes = append(status.Notes, p.limits()...)
	return status, reading
}

func awaitsRead(v store.View) bool {
	return v.Decision.Action.IsRead() && v.Decision.Action != policy.ReadEvents
}

// limits says what the caller could not read.
func (p picture) limits() (notes []string) {
	if len(p.store.UnreadNamespaces()) > 0 {
		notes = append(notes, "Assumed that no Namespace has podsweep/* annotations, as you may not read them.")
	}
	if err := p.events.failure(); err != nil {
		notes = append(notes, "Events cannot be read, so failures of the kubelet and of the running podsweep are not shown: "+err.Error())
	}
	return notes
}

// seenBy returns what j would decide on, and the pod's Events.
func (p picture) seenBy(j *judge, facts policy.Facts, now time.Time) (policy.Facts, policy.Setup, []*corev1.Event) {
	events := p.events.about(facts.Pod.UID)
	if p.events != nil {
		facts.Complaint = argo.ReadComplaint(events, now)
	}
	facts, setup := j.sees(facts)
	return facts, setup, events
}

// judge decides on one pod as j does.
func (p picture) judge(j *judge, facts policy.Facts, now time.Time) Pod {
	facts, setup, events := p.seenBy(j, facts, now)
	d := policy.Foresee(facts, setup, now)
	if d.Stage == policy.StageOtherInstance {
		d.Detail = fmt.Sprintf("its instance ID is %q, not %q: see --instance-id", facts.Instance(), setup.Argo.InstanceID)
	}
	pod := describe(facts.Pod, d, policy.Weigh(facts, d.Plan, now), events, now)
	pod.Offloaded = facts.Workflow != nil && facts.Workflow.Offloaded
	pod.duty = dutyOf(facts, setup, j.guessed || setup.Doubt != "" || !setup.GC.On(), now)
	return pod
}

// Foresee is that of a lookout.Judge.
func (p picture) Foresee(facts policy.Facts, now time.Time) (policy.Decision, policy.Facts) {
	j, _ := p.panel.seat(facts)
	facts, setup, events := p.seenBy(j, facts, now)
	// A workflow that is asked about is explained, whichever podsweep serves it.
	setup.Argo.InstanceID = facts.Instance()
	return withFailure(policy.Foresee(facts, setup, now), events), facts
}

// Instance is that of a lookout.Judge.
func (p picture) Instance(namespace string) (id string, known bool) {
	j := p.panel.serving(namespace)[0]
	return j.setup.Argo.InstanceID, j.knowsInstance() && j.setup.Doubt == ""
}

// Serves is that of a lookout.Judge.
func (p picture) Serves(facts policy.Facts) bool {
	return slices.ContainsFunc(p.panel.serving(facts.Workflow.Namespace), func(j *judge) bool {
		return !j.knowsInstance() || lookout.ForInstance(facts.Workflow, j.setup.Argo.InstanceID)
	})
}
