package cleanup

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/pool"
	"github.com/podsweep/podsweep/executor"
)

const (
	// longestSleep keeps the timers of deleted pods from piling up, and bounds
	// the effect of a step in the clock. Deciding again costs no request.
	longestSleep = 10 * time.Minute
	// failuresToReport lets a conflict or a short outage pass without an Event.
	failuresToReport = 5
)

// jobKey keeps the pool from holding the same work twice.
type jobKey struct {
	action policy.Action
	urgent bool
	// uid is the pod's, and empty for work that serves a whole workflow.
	uid types.UID
	// subject is the container, workflow or Event that the job is about.
	subject string
}

// decision asks the policy about a pod, as the cache has it.
func (s *sweep) decision(uid types.UID) (view, policy.Decision, bool) {
	settings, known := s.settings.get()
	v, found := s.cache.view(uid)
	if !known || !found {
		return view{}, policy.Decision{}, false
	}
	return v, policy.Decide(v.Facts, settings, time.Now()), true
}

// decideNext does no I/O, so one goroutine keeps up with any number of pods.
func (s *sweep) decideNext() bool {
	uid, shutDown := s.queue.Get()
	if shutDown {
		return false
	}
	defer s.queue.Done(uid)

	v, d, ok := s.decision(uid)
	if !ok {
		return true
	}
	if v.behind() {
		s.queue.AddAfter(uid, longestLag-time.Since(v.outdatedSince))
		return true
	}
	if !d.Next.IsZero() {
		s.queue.AddAfter(uid, min(time.Until(d.Next), longestSleep))
	}
	var failure error
	if d.Action != policy.None && !d.Observed {
		failure = s.submit(v, d)
	}
	s.report(v, d, failure)
	return true
}

// submit hands a decision to the pool, and returns the error of work that keeps failing.
// A job decides afresh at each attempt, so one that is no longer wanted just ends.
func (s *sweep) submit(v view, d policy.Decision) (failure error) {
	uid := v.Pod.UID
	key := jobKey{action: d.Action, urgent: d.Stopping, uid: uid}
	job := pool.Job{Lane: pool.API, Urgent: d.Stopping, Due: d.Due, After: func() { s.queue.Add(uid) }}
	if job.Due.IsZero() {
		job.Due = time.Now()
	}
	add := func(run func(context.Context) error) {
		job.Run = run
		status := s.pool.Submit(key, job)
		// An exec that keeps failing needs no person: step 2 follows.
		var exec *executor.Error
		if status.Failures >= failuresToReport && !errors.As(status.Err, &exec) {
			failure = status.Err
		}
	}

	w := work{sweep: s, uid: uid, action: d.Action, due: job.Due}
	switch d.Action {
	case policy.ReadWorkflow:
		name := workflowOf(v.Pod)
		key.uid, key.subject = "", name.String()
		job.After = func() { s.cache.touchWorkflow(name) }
		add(func(ctx context.Context) error { return s.readWorkflow(ctx, name) })
	case policy.ReadHost:
		add(w.readHost)
	case policy.Term:
		job.Lane, job.Node = pool.Exec, v.Pod.Host
		for _, container := range d.Containers {
			key.subject = container
			add((&term{work: w, container: container}).run)
		}
	case policy.KubeletStop:
		add(w.kubeletStop)
	case policy.Deadline:
		add(w.deadline)
	default:
		add(w.collect)
	}
	return failure
}

func withFailure(d policy.Decision, failure error) policy.Decision {
	if failure != nil && d.Action != policy.None {
		d.Reason, d.Detail, d.Stuck = policy.ActionFailing, failure.Error(), true
	}
	return d
}
