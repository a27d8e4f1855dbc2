package act

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// These jobs fetch a fact that a decision waits for.

// reading returns a job that makes one read about its pod.
func (a *Actor) reading(read func(context.Context, *argo.Pod) error) func(context.Context, task) error {
	return func(ctx context.Context, t task) error {
		v, ok := a.wanted(t)
		if !ok {
			return nil
		}
		err := read(ctx, v.Pod)
		a.Report.Request(ctx, v.Pod, t.action, err)
		return err
	}
}

// probe leaves it to the policy when to ask again, if the kubelet gives no answer.
func (a *Actor) probe(ctx context.Context, t task) error {
	v, ok := a.wanted(t)
	if !ok {
		return nil
	}
	// An exec addresses a pod by name. This read is all that ties it to the UID.
	live, d, err := a.readLive(ctx, t, v)
	if live == nil || d.Action != policy.Probe {
		return err
	}
	if len(v.Pod.Unreported()) == 0 {
		return a.probeUploader(ctx, v.Pod)
	}
	running, err := kube.RunsUnreported(ctx, a.Executor, v.Pod)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	a.Report.Request(ctx, v.Pod, t.action, err)
	a.Store.SetProbed(t.uid, err == nil && running == "")
	return nil
}

// probeUploader makes one exec more than Argo has to make before it reaches the uploader. It so comes after Argo, however slow execs are.
func (a *Actor) probeUploader(ctx context.Context, pod *argo.Pod) error {
	running := slices.DeleteFunc(slices.Clone(pod.Containers), func(c argo.Container) bool { return c.State != argo.Running })
	uploader := slices.IndexFunc(running, func(c argo.Container) bool { return c.Role == argo.Wait })
	if uploader < 0 {
		return nil
	}
	found := policy.UploaderRuns
	for i := 0; i <= len(running) && found == policy.UploaderRuns; i++ {
		runs, err := kube.Runs(ctx, a.Executor, pod, running[uploader].Name)
		a.Report.Request(ctx, pod, policy.Probe, err)
		if err != nil {
			found = policy.UploaderUnreachable
		} else if !runs {
			found = policy.UploaderGone
		}
	}
	if ctx.Err() == nil {
		a.Store.NoteUploader(pod.UID, found)
	}
	return ctx.Err()
}

// watchEvents serves all of a namespace's pods, for as long as any of them waits for the kubelet.
func (a *Actor) watchEvents(ctx context.Context, first *argo.Pod) error {
	waits := func(uid types.UID) bool {
		v, _ := a.Store.View(uid)
		return v.Decision.Action == policy.WatchEvents || v.Decision.Action == policy.Probe
	}
	if !slices.ContainsFunc(a.Store.Unreported(first.Namespace), waits) {
		return nil
	}
	err := a.Store.WatchEvents(ctx, first.Namespace)
	a.Report.Request(ctx, first, policy.WatchEvents, err)
	return err
}

// readNamespace is part of the job that writes. As a job of its own, it would empty a whole backlog each time that its answer grew old.
func (a *Actor) readNamespace(ctx context.Context, t task) error {
	if t.action != policy.Delete && t.action != policy.ForceDelete && t.action != policy.Deadline {
		return nil
	}
	v, ok := a.Store.View(t.uid)
	if !ok || v.Decision.Action != policy.ReadNamespace {
		return nil
	}
	err := a.Store.ReadNamespace(ctx, v.Pod.Namespace)
	a.Report.Request(ctx, v.Pod, policy.ReadNamespace, err)
	return err
}
