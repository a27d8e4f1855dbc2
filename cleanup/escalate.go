package cleanup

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

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// errRefused marks an answer from admission, which asking again at once would not change.
var errRefused = errors.New("refused")

// escalation returns the live pod if the action is still due on it.
func (w work) escalation(ctx context.Context) (view, *corev1.Pod, policy.Decision, error) {
	v, d, ok := w.wanted()
	if !ok {
		return v, nil, d, nil
	}
	live, d, err := w.readLive(ctx, v)
	if d.Action != w.action {
		live = nil
	}
	return v, live, d, err
}

// kubeletStop is step 2. It takes one container, since the next decision brings the rest.
func (w work) kubeletStop(ctx context.Context) error {
	v, live, d, err := w.escalation(ctx)
	if live == nil {
		return err
	}
	container := d.Containers[0]
	d.Containers = []string{container}
	record := argo.StopRecordOf(live, container)

	patch, err := admittedImagePatch(ctx, w.client, live, container, record)
	var patched *corev1.Pod
	if err == nil {
		patched, err = w.patch(ctx, v, kube.RefOf(live), patch)
		err = judgeImagePatch(live, patched, patch, err)
	}
	if err == nil && d.Reason == policy.KubeletStopRefused {
		d.Reason, d.Detail = policy.RefusalLifted, ""
	}
	if !errors.Is(err, errRefused) {
		return w.finish(ctx, v.Pod, d, outcomeOf(patched != nil, err), err)
	}

	_ = w.finish(ctx, v.Pod, d, refused, err)
	record.Refused, record.Refusal = time.Now().UTC(), err.Error()
	if patched != nil {
		live = patched
	}
	if patch, err = recordPatch(live, container, record); err == nil {
		_, err = w.patch(ctx, v, kube.RefOf(live), patch)
	}
	return err
}

// admittedImagePatch finds, by server-side dry runs, a stopped image that admission
// leaves as it is. One rewritten into a real image would run the container again.
func admittedImagePatch(ctx context.Context, client *kube.Client, pod *corev1.Pod, container string, record argo.StopRecord) (kube.PodPatch, error) {
	original := images(pod)[container]
	record.KubeletStop, record.Image, record.Refused, record.Refusal = time.Now().UTC(), original, time.Time{}, ""
	patch, err := recordPatch(pod, container, record)
	if err != nil {
		return patch, err
	}
	patch.Container = container
	for _, image := range argo.StoppedImages(original) {
		patch.Image, patch.DryRun = image, true
		var result *corev1.Pod
		result, err = client.PatchPod(ctx, kube.RefOf(pod), patch)
		if err = judgeImagePatch(pod, result, patch, err); !errors.Is(err, errRefused) {
			break
		}
	}
	patch.DryRun = false
	return patch, err
}

func judgeImagePatch(before, after *corev1.Pod, patch kube.PodPatch, err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || errors.Is(err, errUndone) {
		return fmt.Errorf("%w: %w", errRefused, err)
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
		return fmt.Errorf("%w: admission rewrites the image of %s", errRefused, strings.Join(rewritten, ", "))
	}
	return nil
}

func images(pod *corev1.Pod) map[string]string {
	byName := map[string]string{}
	for i := range pod.Spec.Containers {
		byName[pod.Spec.Containers[i].Name] = pod.Spec.Containers[i].Image
	}
	return byName
}

// deadline is step 3.
func (w work) deadline(ctx context.Context) error {
	v, live, d, err := w.escalation(ctx)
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
	patched, err := w.patch(ctx, v, kube.RefOf(live), patch)
	return w.finish(ctx, v.Pod, d, outcomeOf(patched != nil, err), err)
}
