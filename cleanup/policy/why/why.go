// Package why says of each workflow that has not ended, or has not gone, whether it is working, waiting or stuck, and on what.
//
// Rules turn a workflow into the things that it needs: pods, locks, Argo's next step. A lock needs one of its holders, and
// a holder what is unfinished below it. That graph is then solved, in linear time, for the root of each chain. It does no I/O.
package why

import (
	"cmp"
	"iter"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// State says how a workflow, or a link of its chain, stands.
type State string

// The states, from the most pressing to the least.
const (
	// Stuck means that a person has to step in. A workflow that is in line behind a stuck one is only Waiting.
	Stuck    State = "Stuck"
	Waiting  State = "Waiting"
	Working  State = "Working"
	Finished State = "Finished"
)

// World answers what the rules ask beyond a workflow itself. An answer that is not there yet counts as not seen.
type World interface {
	// Workflows are those with a Course, as far as they are known. Sees says whether that is all of a namespace, or with "" of the cluster.
	Workflows() iter.Seq[*argo.Workflow]
	Sees(namespace string) bool
	// Frontier is that of the Course, or else of a read. It is nil if the nodes cannot be had.
	Frontier(*argo.Workflow) *nodes.Frontier
	// Pods are those that bear a workflow's name, and PodsIn those of all workflows in a namespace.
	Pods(*argo.Workflow) (_ []*argo.Pod, all bool)
	PodsIn(namespace string) []*argo.Pod
	// Plan is what Foresee and Weigh make of one of those pods.
	Plan(*argo.Pod) (policy.Decision, policy.Burden)
	// Host and Cron return nil for one that is not seen.
	Host(name string) *argo.Host
	Hosts() []*argo.Host
	Cron(namespace, name string) *argo.Cron
	Deleted(namespace string) bool
	// Instance is the ID in the ConfigMap of the Argo that serves a namespace.
	Instance(namespace string) (id string, known bool)
	// Lasted is true once it has been asked about the same thing for the period with no break, or for as long as it can wait.
	Lasted(what string, period time.Duration) bool
}

// Kind is what a link is about.
type Kind string

// The kinds.
const (
	KindWorkflow  Kind = "Workflow"
	KindPod       Kind = "Pod"
	KindSidecar   Kind = "Sidecar"
	KindLock      Kind = "Lock"
	KindDeadlock  Kind = "Deadlock"
	KindHost      Kind = "ClusterNode"
	KindQuota     Kind = "Quota"
	KindFinalizer Kind = "Finalizer"
)

// Subject names what a link is about. A sidecar goes by its pod, and a deadlock by one of its workflows.
type Subject struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Link is one cause in a chain. Its texts come from the cluster.
type Link struct {
	Subject
	State  State         `json:"state"`
	Reason policy.Reason `json:"reason,omitempty"`
	Since  time.Time     `json:"since,omitzero"`
	// Says is the cause as a clause. Detail is in the words of Argo, the kubelet or the API server.
	Says   string `json:"says"`
	Detail string `json:"detail,omitempty"`
	// Remedy is a way out beyond those in the reason's message. It leads up to Command, which can be pasted.
	Remedy  string `json:"remedy,omitempty"`
	Command string `json:"command,omitempty"`

	// ByPod is true if the plan of a pod says as much.
	ByPod bool `json:"-"`
}

// Verdict is how one workflow stands.
type Verdict struct {
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	UID       types.UID          `json:"uid"`
	Phase     wfv1.WorkflowPhase `json:"phase,omitempty"`

	State   State         `json:"state"`
	Reason  policy.Reason `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
	Since   time.Time     `json:"since,omitzero"`
	// Cause is the first link of its chain, and Root the last. A workflow that has finished has neither.
	Cause *Link `json:"cause,omitempty"`
	Root  *Link `json:"root,omitempty"`
	// Cron skips its runs until this workflow has ended.
	Cron string `json:"cron,omitempty"`
	// Chain is what Draw returns, for a workflow that was asked about by name.
	Chain []Branch `json:"chain,omitempty"`

	// Workflow is the version that was judged.
	Workflow *argo.Workflow `json:"-"`
	vertex   *vertex
}

// Explain returns a verdict on each of the workflows, the most pressing first.
func Explain(workflows []*argo.Workflow, world World, now time.Time) []Verdict {
	g := newGraph(world, now)
	verdicts := make([]Verdict, len(workflows))
	for i, w := range workflows {
		verdicts[i] = Verdict{Namespace: w.Namespace, Name: w.Name, UID: w.UID, Phase: w.Phase, State: Finished, Since: w.Finished.UTC(), Workflow: w}
		if w.Course != nil {
			verdicts[i].vertex = g.workflow(w).whole
		}
	}
	g.grow()
	g.solve()

	for i := range verdicts {
		v := &verdicts[i]
		if v.vertex == nil || v.vertex.next == nil {
			continue
		}
		v.State, v.Cause, v.Root = v.vertex.state(), &v.vertex.next.Link, v.vertex.root
		v.Reason, v.Message, v.Since = v.Cause.Reason, v.Cause.Reason.Message(), v.Cause.Since
		if name := v.Workflow.Course.Cron; name != "" && !v.Workflow.Completed() {
			if cron := world.Cron(v.Namespace, name); cron != nil && cron.Skips(v.Workflow, now) {
				v.Cron = name
			}
		}
	}
	order := []State{Stuck, Waiting, Working, Finished}
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return verdicts
}

// Counts are of workflows. status and report print the same ones.
type Counts struct {
	Stuck   int `json:"stuck"`
	Waiting int `json:"waiting"`
	Working int `json:"working"`
}

// Add counts one, unless it has finished.
func (c *Counts) Add(state State) {
	switch state {
	case Stuck:
		c.Stuck++
	case Waiting:
		c.Waiting++
	case Working:
		c.Working++
	case Finished:
	}
}
