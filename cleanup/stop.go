package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
)

// recordPatience is how long a stopped pod waits for the record of a TERM that other pods' execs may be holding up.
const recordPatience = 10 * time.Second

// StopOutcome is how the stop of a pod ended.
type StopOutcome string

// The outcomes of a stop.
const (
	// Stopped means that the statuses show every container that was asked for as ended.
	Stopped StopOutcome = "Stopped"
	// AlreadyStopped means that they did so from the start.
	AlreadyStopped StopOutcome = "AlreadyStopped"
	// PodGone means that the pod was deleted before they did.
	PodGone    StopOutcome = "Gone"
	NotStopped StopOutcome = "NotStopped"
)

// StopResult is the end of one pod's stop.
type StopResult struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	UID       types.UID   `json:"uid"`
	Node      string      `json:"node,omitempty"`
	Outcome   StopOutcome `json:"outcome"`
	// Containers are those that have exited since the stop began.
	Containers []StoppedContainer `json:"containers,omitempty"`
	// Detail may hold text from the cluster.
	Detail string `json:"detail,omitempty"`
}

// StoppedContainer says which step ended a container.
type StoppedContainer struct {
	Name string `json:"name"`
	// Step is Term, KubeletStop or Deadline, or empty if the container needed none.
	Step     policy.Action `json:"step,omitempty"`
	ExitCode int32         `json:"exitCode"`
}

// StopProgress hears of a stop as it runs.
type StopProgress interface {
	// Begin is called once, with the number of results to come.
	Begin(pods int)
	// Note tells what a pod is waiting for.
	Note(namespace, name, text string)
	Done(StopResult)
}

// Stop takes the stop steps on the pods that are named, or else on those of the
// Config's workflow, until their statuses confirm it or ctx ends. It returns a
// result for each, by name. With no results, an error means that no pod was touched.
func (c *Controller) Stop(ctx context.Context, names []string, demand policy.Demand, progress StopProgress) ([]StopResult, error) {
	config := c.config
	config.Policy.Stop, config.Policy.GC, config.Policy.Demand = policy.Enforce, policy.Off, &demand
	stopper, err := c.checkedWith(ctx, config)
	if err != nil {
		return nil, err
	}
	pods, err := stopper.chooseStops(ctx, names)
	if err != nil {
		return nil, err
	}

	progress.Begin(len(pods))
	stops := make([]*podStop, len(pods))
	chosen := sets.New[types.UID]()
	for i, pod := range pods {
		stops[i] = &podStop{first: pod, last: pod, only: demand.Containers, progress: progress}
		if stopped(pod, demand.Containers) {
			stops[i].end(AlreadyStopped, "")
		} else {
			chosen.Insert(pod.UID)
		}
	}
	stopper.config.Filter = func(pod *argo.Pod) bool { return chosen.Has(pod.UID) }
	stopper.config.Workflow = soleWorkflow(pods)
	if len(chosen) > 0 {
		err = stopper.whileRunning(ctx, func(ctx context.Context, s *sweep) error {
			return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
				for _, stop := range stops {
					stop.advance(ctx, s)
				}
				return !slices.ContainsFunc(stops, func(stop *podStop) bool { return stop.result == nil }), nil
			})
		})
	}

	results := make([]StopResult, len(stops))
	for i, stop := range stops {
		switch {
		case stop.result != nil:
		case stopped(stop.last, stop.only):
			stop.end(Stopped, "")
		default:
			stop.end(NotStopped, "the wait ended first: "+cmp.Or(stop.waiting, fmt.Sprint(err)))
		}
		results[i] = *stop.result
	}
	return results, nil
}

// podStop follows the stop of one pod.
type podStop struct {
	first, last *argo.Pod
	only        []string
	progress    StopProgress

	waiting   string
	confirmed time.Time
	result    *StopResult
}

func (p *podStop) advance(ctx context.Context, s *sweep) {
	if p.result != nil {
		return
	}
	v, d, present := s.decision(p.first.UID)
	if present {
		p.last, d = v.Pod, withFailure(d, v.failure)
	}
	if stopped(p.last, p.only) {
		p.conclude(ctx, s)
	} else {
		p.judge(d, present)
	}
}

// judge ends a stop that no status will confirm, and otherwise tells what it is waiting for.
func (p *podStop) judge(d policy.Decision, present bool) {
	running := slices.ContainsFunc(containersOf(p.last, p.only), func(c argo.Container) bool { return c.State == argo.Running })
	switch {
	case !present:
		p.end(PodGone, "")
	case p.first.Terminating():
		p.end(NotStopped, "it is being deleted, so the kubelet is stopping it: podsweep delete --grace-period shortens that")
	case p.first.Terminal():
		p.end(NotStopped, "the pod has ended while its statuses show containers running: check the kubelet on node "+p.last.Host)
	case d.Stuck && (d.Action == policy.None || d.Reason == policy.ActionFailing), d.HeldBack():
		p.end(NotStopped, sentence(d))
	case !d.Stopping && !running && !p.last.Terminating():
		p.end(NotStopped, "a container has not started, and only one that runs can be stopped: see podsweep delete")
	case sentence(d) != p.waiting && !d.Action.IsRead() && (d.Stopping || p.last.Terminating()):
		p.waiting = sentence(d)
		p.progress.Note(p.last.Namespace, p.last.Name, p.waiting)
	}
}

// conclude waits for the record of a TERM, which is written after the exec and so can trail the exit.
func (p *podStop) conclude(ctx context.Context, s *sweep) {
	if p.confirmed.IsZero() {
		p.confirmed = time.Now()
	}
	if slices.ContainsFunc(p.exited(), func(c StoppedContainer) bool { return c.Step == policy.None }) {
		execs := s.pool.Stats()[pool.Exec]
		if execs.Queued+execs.Working+execs.Slow > 0 && time.Since(p.confirmed) < recordPatience {
			return
		}
		if live, _ := s.client.GetPod(ctx, refOf(p.last)); live != nil {
			p.last = s.readPod(live)
		}
	}
	p.end(Stopped, "")
}

func (p *podStop) exited() (exited []StoppedContainer) {
	for i, c := range p.last.Containers {
		if c.State == argo.Exited && p.first.Containers[i].State != argo.Exited && (len(p.only) == 0 || slices.Contains(p.only, c.Name)) {
			exited = append(exited, StoppedContainer{Name: c.Name, Step: lastStep(c.Stop), ExitCode: c.ExitCode})
		}
	}
	return exited
}

func (p *podStop) end(outcome StopOutcome, detail string) {
	pod := p.last
	p.result = &StopResult{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: pod.Host,
		Outcome: outcome, Containers: p.exited(), Detail: detail,
	}
	p.progress.Done(*p.result)
}

func lastStep(record *argo.StopRecord) policy.Action {
	switch {
	case record == nil:
		return policy.None
	case !record.Deadline.IsZero():
		return policy.Deadline
	case !record.KubeletStop.IsZero():
		return policy.KubeletStop
	case record.Undeliverable == "":
		return policy.Term
	}
	return policy.None
}
