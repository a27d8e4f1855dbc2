package stop

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// recordPatience is how long a stopped pod waits for the record of a TERM that other pods' execs may be holding up.
const recordPatience = 10 * time.Second

// podStop follows the stop of one pod.
type podStop struct {
	client      *kube.Client
	first, last *argo.Pod
	demand      policy.Demand
	progress    Progress

	waiting   string
	confirmed time.Time
	result    *Result
}

func (p *podStop) advance(ctx context.Context, s *sweep.Sweep) {
	if p.result != nil {
		return
	}
	v, present := s.Store.View(p.first.UID)
	if present {
		p.last = v.Pod
	}
	if p.demand.Met(p.last) {
		p.conclude(ctx, s)
	} else {
		p.judge(v.Outlook().Told(), present)
	}
}

// plan ends a dry run.
func (p *podStop) plan(d policy.Plan) {
	if p.demand.Met(p.last) {
		p.end(AlreadyStopped, "")
		return
	}
	d.Action = cmp.Or(d.Action, d.Then)
	// The result says what judge would note.
	p.waiting = tell.Sentence(d)
	if p.judge(d, true); p.result == nil {
		p.end(WouldStop, p.waiting)
	}
}

// judge ends a stop that no status will confirm, and otherwise tells what it is waiting for.
func (p *podStop) judge(d policy.Plan, present bool) {
	running := slices.ContainsFunc(p.demand.Covers(p.last), func(c argo.Container) bool { return c.State == argo.Running })
	switch {
	case !present:
		p.end(PodGone, "")
	case p.first.Terminating():
		p.end(NotStopped, "it is being deleted, so the kubelet is stopping it: podsweep delete --grace-period shortens that")
	case p.first.Terminal():
		p.end(NotStopped, "the pod has ended while its statuses show containers running: check the kubelet on node "+p.last.Host)
	case d.Stuck && (d.Action == policy.None || d.Stage == policy.StageFailing), d.Spares():
		p.end(NotStopped, tell.Sentence(d))
	case !d.Stopping && !running && !p.last.Terminating():
		p.end(NotStopped, "a container has not started, and only one that runs can be stopped: see podsweep delete")
	case tell.Sentence(d) != p.waiting && !d.Action.IsRead() && (d.Stopping || p.last.Terminating()):
		p.waiting = tell.Sentence(d)
		p.progress.Note(p.last.Namespace, p.last.Name, p.waiting)
	}
}

// conclude waits for the record of a TERM, which is written after the exec and so can trail the exit.
func (p *podStop) conclude(ctx context.Context, s *sweep.Sweep) {
	if p.confirmed.IsZero() {
		p.confirmed = time.Now()
	}
	if slices.ContainsFunc(p.exited(), func(c Container) bool { return c.Step == policy.None }) {
		execs := s.Jobs.Stats()[pool.Exec]
		if execs.Queued+execs.Working+execs.Slow > 0 && time.Since(p.confirmed) < recordPatience {
			return
		}
		if live, _ := p.client.GetPod(ctx, kube.RefOfFacts(p.last)); live != nil {
			p.last = argo.ReadPod(live, nil)
		}
	}
	p.end(Stopped, "")
}

func (p *podStop) exited() (exited []Container) {
	for i, c := range p.last.Containers {
		if c.State == argo.Exited && p.first.Containers[i].State != argo.Exited && (len(p.demand.Containers) == 0 || slices.Contains(p.demand.Containers, c.Name)) {
			exited = append(exited, Container{Name: c.Name, Step: policy.StoppedBy(c), ExitCode: c.ExitCode})
		}
	}
	return exited
}

func (p *podStop) end(outcome Outcome, detail string) {
	pod := p.last
	p.result = &Result{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: pod.Host,
		Outcome: outcome, Containers: p.exited(), Detail: detail,
	}
	p.progress.Done(*p.result)
}
