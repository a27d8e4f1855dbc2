package cleanup

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

var errUndone = errors.New("an admission webhook undid the change")

// work is one action on one pod, across all its attempts.
type work struct {
	*sweep
	uid    types.UID
	action policy.Action
	due    time.Time
}

// wanted decides afresh, since a job may have waited long for its turn.
func (w work) wanted() (view, policy.Decision, bool) {
	v, d, ok := w.decision(w.uid)
	return v, d, ok && d.Action == w.action && !d.Observed
}

// readLive reads the pod and decides on that. It returns no pod if this UID is gone.
func (w work) readLive(ctx context.Context, v view) (*corev1.Pod, policy.Decision, error) {
	live, err := w.client.GetPod(ctx, refOf(v.Pod))
	if err != nil {
		w.logFailure(ctx, w.podLog(v.Pod).WithField("action", w.action), err)
		return nil, policy.Decision{}, err
	}
	if live == nil || live.ResourceVersion != v.Pod.ResourceVersion {
		w.markOutdated(v)
	}
	if live == nil {
		return nil, policy.Decision{}, nil
	}
	settings, _ := w.settings.get()
	facts := v.Facts
	facts.Pod = w.readPod(live)
	if !w.serves(facts.Pod) {
		return nil, policy.Decision{}, nil
	}
	return live, policy.Decide(facts, settings, time.Now()), nil
}

// patch writes, and notes that the cache has yet to see the result.
func (w work) patch(ctx context.Context, v view, ref kube.PodRef, patch kube.PodPatch) (*corev1.Pod, error) {
	pod, err := w.client.PatchPod(ctx, ref, patch)
	if err != nil {
		return nil, err
	}
	if pod != nil && undone(pod, patch) {
		return nil, errUndone
	}
	w.markOutdated(v)
	return pod, nil
}

// undone keeps a write that had no effect from passing for a success, and being repeated without backoff.
func undone(pod *corev1.Pod, patch kube.PodPatch) bool {
	has := func(all, some map[string]string) bool {
		return labels.SelectorFromValidatedSet(some).Matches(labels.Set(all))
	}
	// A write that releases a Terminating pod is answered with the pod as it last was.
	finalizerLeft := pod.DeletionTimestamp == nil && len(patch.RemoveFinalizers) > 0 && slices.Contains(pod.Finalizers, argo.StatusFinalizer)
	return !has(pod.Labels, patch.Labels) || !has(pod.Annotations, patch.Annotations) || finalizerLeft
}

func (w work) markOutdated(v view) {
	w.cache.note(w.uid, func(n *notes) { n.outdated, n.outdatedSince = v.Pod.ResourceVersion, time.Now() })
}

// collect takes the actions that are a single write on what the cache holds.
func (w work) collect(ctx context.Context) error {
	v, d, ok := w.wanted()
	if !ok || v.behind() {
		return nil
	}
	var err error
	var found bool
	switch w.action {
	case policy.Delete, policy.ForceDelete:
		found, err = w.client.DeletePod(ctx, refOf(v.Pod), kube.Deletion{Grace: d.Grace, Force: w.action == policy.ForceDelete})
		if err == nil {
			w.markOutdated(v)
		}
	default:
		var patch kube.PodPatch
		if w.action == policy.Label {
			patch.Labels = map[string]string{argo.CompletedLabel: "true"}
		}
		// With a label too: Argo never looks at a labelled pod again, not even to release it.
		if v.Pod.HasStatusFinalizer() {
			patch.RemoveFinalizers = []string{argo.StatusFinalizer}
		}
		var pod *corev1.Pod
		pod, err = w.patch(ctx, v, refOf(v.Pod), patch)
		found = pod != nil
	}
	return w.finish(ctx, v.Pod, d, outcomeOf(found, err), err)
}

func (w work) readHost(ctx context.Context) error {
	v, _, ok := w.wanted()
	if !ok {
		return nil
	}
	began := time.Now()
	lost, err := w.client.HostLost(ctx, v.Pod.Host)
	if err != nil {
		w.logFailure(ctx, w.podLog(v.Pod).WithField("action", w.action), err)
		return err
	}
	w.cache.note(w.uid, func(n *notes) { n.hostRead, n.hostLost = began, lost })
	return nil
}

// readWorkflow makes the one live read that serves all of a workflow's pods.
func (s *sweep) readWorkflow(ctx context.Context, name types.NamespacedName) error {
	before, needed := s.cache.workflow(name)
	if !needed {
		return nil
	}
	began := time.Now()
	live, err := s.client.GetWorkflow(ctx, name.Namespace, name.Name, before)
	if err != nil {
		s.logFailure(ctx, s.log.WithField("workflow", name.String()).WithField("action", policy.ReadWorkflow), err)
		return err
	}
	if !s.cache.readWorkflow(name, before, live, began) {
		return errors.New("the workflow changed while it was read")
	}
	return nil
}

func refOf(pod *argo.Pod) kube.PodRef {
	return kube.PodRef{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}
}
