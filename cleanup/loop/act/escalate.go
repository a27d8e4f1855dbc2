package act

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// ErrRefused marks an answer from admission, which asking again at once would not change.
var ErrRefused = errors.New("refused")

// escalation returns the live pod if the action is still due on it.
func (a *Actor) escalation(ctx context.Context, t task) (store.View, *corev1.Pod, policy.Decision, error) {
	v, ok := a.wanted(t)
	if !ok {
		return v, nil, v.Decision, nil
	}
	live, d, err := a.readLive(ctx, t, v)
	if d.Action != t.action {
		live = nil
	}
	return v, live, d, err
}

// admittedFor is how long the answer of a dry run is relied on.
const admittedFor = 2 * time.Minute

// admitted is the patch that an earlier attempt's dry run passed. Behind a slow webhook, a pod that
// keeps changing may never stay as it is for long enough to take both a dry run and the patch.
type admitted struct {
	patch  kube.PodPatch
	images map[string]string
	at     time.Time
}

// patchFor makes a dry run only if the last one does not speak for this patch.
func (a *admitted) patchFor(ctx context.Context, client *kube.Client, pod *corev1.Pod, container string, record argo.StopRecord) (kube.PodPatch, error) {
	if a.patch.Container == container && maps.Equal(a.images, images(pod)) && time.Since(a.at) < admittedFor {
		patch, err := stopPatch(pod, container, record)
		patch.Image = a.patch.Image
		return patch, err
	}
	patch, err := AdmittedImagePatch(ctx, client, pod, container, record)
	if err == nil {
		*a = admitted{patch: patch, images: images(pod), at: time.Now()}
	}
	return patch, err
}

// kubeletStop patches the image of one container, since the next decision brings the rest.
func (a *Actor) kubeletStop(ctx context.Context, t task, last *admitted) error {
	v, live, d, err := a.escalation(ctx, t)
	if live == nil {
		return err
	}
	if a.suspects.anyOf(v.Pod.WorkflowUID) {
		return errLossUnchecked
	}
	container := d.Containers[0]
	d.Containers = []string{container}
	record := argo.StopRecordOf(live, container)

	patch, err := last.patchFor(ctx, a.Client, live, container, record)
	var patched *corev1.Pod
	if err == nil {
		patched, err = a.patch(ctx, v, kube.RefOf(live), patch)
		err = judgeImagePatch(live, patched, patch, err)
	}
	if !apierrors.IsConflict(err) {
		*last = admitted{}
	}
	if err == nil && !record.Refused.IsZero() {
		d.Reason, d.Detail = policy.RefusalLifted, ""
	}
	if !errors.Is(err, ErrRefused) {
		return a.finish(ctx, t, v.Pod, d.Plan, tell.OutcomeOf(patched != nil, err), err)
	}

	_ = a.finish(ctx, t, v.Pod, d.Plan, tell.Refused, err)
	record.Refused, record.Refusal = time.Now().UTC(), err.Error()
	if patched != nil {
		live = patched
	}
	if patch, err = recordPatch(live, container, record); err == nil {
		_, err = a.patch(ctx, v, kube.RefOf(live), patch)
		a.Report.Recorded(ctx, v.Pod, d.Plan, err)
	}
	return err
}

// AdmittedImagePatch finds, by server-side dry runs, a stopped image that admission
// leaves as it is. One rewritten into a real image would run the container again.
func AdmittedImagePatch(ctx context.Context, client *kube.Client, pod *corev1.Pod, container string, record argo.StopRecord) (kube.PodPatch, error) {
	patch, err := stopPatch(pod, container, record)
	if err != nil {
		return patch, err
	}
	for _, image := range argo.StoppedImages(images(pod)[container]) {
		patch.Image, patch.DryRun = image, true
		var result *corev1.Pod
		result, err = client.PatchPod(ctx, kube.RefOf(pod), patch)
		if err = judgeImagePatch(pod, result, patch, err); !errors.Is(err, ErrRefused) {
			break
		}
	}
	patch.DryRun = false
	return patch, err
}

// stopPatch is the image patch with its record, and no image yet.
func stopPatch(pod *corev1.Pod, container string, record argo.StopRecord) (kube.PodPatch, error) {
	record.KubeletStop, record.Image, record.Refused, record.Refusal = time.Now().UTC(), images(pod)[container], time.Time{}, ""
	patch, err := recordPatch(pod, container, record)
	patch.Container = container
	return patch, err
}

func judgeImagePatch(before, after *corev1.Pod, patch kube.PodPatch, err error) error {
	if isRefusal(err) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if err != nil || after == nil {
		return err
	}
	want := images(before)
	want[patch.Container] = patch.Image
	var rewritten []string
	for _, c := range after.Spec.Containers {
		if c.Image != want[c.Name] {
			rewritten = append(rewritten, fmt.Sprintf("%s to %q", c.Name, c.Image))
		}
	}
	if len(rewritten) > 0 {
		return fmt.Errorf("%w: admission rewrites the image of %s", ErrRefused, strings.Join(rewritten, ", "))
	}
	return nil
}

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || errors.Is(err, errUndone)
}

func images(pod *corev1.Pod) map[string]string {
	byName := map[string]string{}
	for i := range pod.Spec.Containers {
		byName[pod.Spec.Containers[i].Name] = pod.Spec.Containers[i].Image
	}
	return byName
}

// deadline is a stop's last resort, and the end of a step that cannot start.
func (a *Actor) deadline(ctx context.Context, t task, paid *payment) error {
	v, live, d, err := a.escalation(ctx, t)
	if live == nil {
		return err
	}
	patch := kube.PodPatch{Annotations: map[string]string{}, ActiveDeadlineSeconds: ptr.To[int64](1)}
	for _, container := range d.Containers {
		record := argo.StopRecordOf(live, container)
		record.Deadline = time.Now().UTC()
		one, err := recordPatch(live, container, record)
		if err != nil {
			return err
		}
		maps.Copy(patch.Annotations, one.Annotations)
	}
	return a.counted(ctx, t, v, kube.RefOf(live), d.Plan, paid, func() (bool, error) {
		patched, err := a.patch(ctx, v, kube.RefOf(live), patch)
		return patched != nil, err
	})
}
