package act

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

var errUndone = errors.New("an admission webhook undid the change")

// current is wanted, for the actions that are a single write on what the store holds.
func (a *Actor) current(t task) (store.View, bool) {
	v, ok := a.wanted(t)
	if !ok {
		return v, false
	}
	_, behind := v.Behind()
	return v, !behind
}

// writer returns the attempts of one job.
func (a *Actor) writer() func(context.Context, task) error {
	var paid payment
	return func(ctx context.Context, t task) error {
		if t.action == policy.Delete || t.action == policy.ForceDelete {
			return a.delete(ctx, t, &paid)
		}
		return a.release(ctx, t)
	}
}

func (a *Actor) delete(ctx context.Context, t task, paid *payment) error {
	v, ok := a.current(t)
	if !ok {
		return nil
	}
	ref := kube.RefOfFacts(v.Pod)
	return a.counted(ctx, t, v, ref, v.Decision.Plan, paid, func() (found bool, err error) {
		if found, err = a.Client.DeletePod(ctx, ref, kube.Deletion{Grace: v.Decision.Grace, Force: t.action == policy.ForceDelete}); err == nil {
			a.Store.MarkOutdated(v)
		}
		return found, err
	})
}

// release removes Argo's finalizer. It does so with a label too: Argo never looks at a labelled pod again.
func (a *Actor) release(ctx context.Context, t task) error {
	v, ok := a.current(t)
	if !ok {
		return nil
	}
	var patch kube.PodPatch
	if t.action == policy.Label {
		patch.Labels = map[string]string{argo.CompletedLabel: "true"}
	}
	if v.Pod.HasStatusFinalizer() {
		patch.RemoveFinalizers = []string{argo.StatusFinalizer}
	}
	pod, err := a.patch(ctx, v, kube.RefOfFacts(v.Pod), patch)
	return a.finish(ctx, t, v.Pod, v.Decision.Plan, tell.OutcomeOf(pod != nil, err), err)
}

// patch writes, and notes that the store has yet to see the result.
func (a *Actor) patch(ctx context.Context, v store.View, ref kube.PodRef, patch kube.PodPatch) (*corev1.Pod, error) {
	pod, err := a.Client.PatchPod(ctx, ref, patch)
	if err != nil {
		return nil, err
	}
	if pod != nil && undone(pod, patch) {
		return nil, errUndone
	}
	a.Store.MarkOutdated(v)
	return pod, nil
}

// undone keeps a write that had no effect from passing for a success, and being repeated without backoff.
func undone(pod *corev1.Pod, patch kube.PodPatch) bool {
	has := func(all, some map[string]string) bool {
		return labels.SelectorFromValidatedSet(some).Matches(labels.Set(all))
	}
	// A write that releases a Terminating pod is answered with the pod as it last was.
	finalizerLeft := pod.DeletionTimestamp == nil && len(patch.RemoveFinalizers) > 0 && slices.Contains(pod.Finalizers, argo.StatusFinalizer)
	annotationLeft := slices.ContainsFunc(patch.RemoveAnnotations, labels.Set(pod.Annotations).Has)
	return !has(pod.Labels, patch.Labels) || !has(pod.Annotations, patch.Annotations) || finalizerLeft || annotationLeft
}
