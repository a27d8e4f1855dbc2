package testenv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
)

// CreatePod creates the Pod in a YAML file, after the changes, and returns its name.
func (e *Env) CreatePod(path string, changes ...func(*corev1.Pod)) string {
	e.t.Helper()
	created, err := e.Pods.Create(e.t.Context(), decodeFile(e, path, changes...), metav1.CreateOptions{})
	e.must(err)
	return created.Name
}

// CreateUnscheduled makes pods that never run, each with the status that build gave it. Without containers a pod gets one, main.
func (e *Env) CreateUnscheduled(count int, build func(i int) *corev1.Pod) []*corev1.Pod {
	e.t.Helper()
	pods := make([]*corev1.Pod, count)
	group, ctx := errgroup.WithContext(e.t.Context())
	group.SetLimit(16)
	for i := range pods {
		pod := build(i).DeepCopy()
		pod.Spec.SchedulerName, pod.Spec.AutomountServiceAccountToken = "none", ptr.To(false)
		if len(pod.Spec.Containers) == 0 {
			pod.Spec.Containers = []corev1.Container{{Name: "main", Image: cluster.BusyboxImage}}
		}
		group.Go(func() (err error) {
			if pods[i], err = e.Pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil || pod.Status.Phase == "" {
				return err
			}
			pod.Status.QOSClass = pods[i].Status.QOSClass
			// With no version the write is unconditional, so a controller that has already touched the pod causes no conflict.
			pods[i].Status, pods[i].ResourceVersion = pod.Status, ""
			pods[i], err = e.Pods.UpdateStatus(ctx, pods[i], metav1.UpdateOptions{})
			return err
		})
	}
	e.must(group.Wait())
	return pods
}

// Pod reads a pod. It is nil if there is none of that name.
func (e *Env) Pod(name string) *corev1.Pod {
	e.t.Helper()
	pod, err := e.Pods.Get(e.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	e.must(err)
	return pod
}

// AwaitPod waits until the pod exists and meets all the conditions, and returns it.
func (e *Env) AwaitPod(name string, conditions ...func(*corev1.Pod) bool) (pod *corev1.Pod) {
	e.t.Helper()
	e.poll("pod "+name, func() (ok bool, err error) {
		pod, err = e.Pods.Get(e.t.Context(), name, metav1.GetOptions{})
		return err == nil && !slices.ContainsFunc(conditions, func(met func(*corev1.Pod) bool) bool { return !met(pod) }), err
	})
	return pod
}

// AwaitPodGone waits until no pod has that name.
func (e *Env) AwaitPodGone(name string) {
	e.t.Helper()
	e.poll("pod "+name+" to go", func() (bool, error) {
		_, err := e.Pods.Get(e.t.Context(), name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), unlessGone(err)
	})
}

// Running is the condition that a container runs.
func Running(container string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return Status(pod, container).State.Running != nil }
}

// Terminated is the condition that a container has exited.
func Terminated(container string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return Status(pod, container).State.Terminated != nil }
}

// LabelledCompleted is the condition that a pod has Argo's completed label.
func LabelledCompleted(pod *corev1.Pod) bool { return pod.Labels[common.LabelKeyCompleted] == "true" }

// Status returns a container's status, which is empty until the kubelet has reported one.
func Status(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range statuses(pod) {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// Outlive waits for podsweep to find that no exec reaches a sidecar, and dates that back as if the step had ended so long ago.
func (e *Env) Outlive(pod, container string, by time.Duration) {
	e.t.Helper()
	e.AwaitPod(pod, func(pod *corev1.Pod) bool { return argo.StopRecordOf(pod, container).Undeliverable != "" })
	e.BackdateTERM(pod, container, by)
}

// BackdateTERM waits for podsweep to record a container's TERM, and dates that back.
func (e *Env) BackdateTERM(pod, container string, by time.Duration) {
	e.t.Helper()
	live := e.AwaitPod(pod, func(pod *corev1.Pod) bool { return !argo.StopRecordOf(pod, container).Term.IsZero() })
	record := argo.StopRecordOf(live, container)
	record.Term = record.Term.Add(-by)
	key, value, err := record.Annotation(live.UID, container)
	e.must(err)
	e.Kubectl("annotate", "--overwrite", "pod", pod, key+"="+value)
}

// ContainerProcess waits for a container to run, and returns its process.
func (e *Env) ContainerProcess(pod, container string) cluster.ContainerProcess {
	e.t.Helper()
	running, find := e.AwaitPod(pod, Running(container)), cluster.FindContainer
	if running.Spec.NodeName == cluster.SecondNode {
		find = e.Cluster.Second.FindContainer
	}
	process, err := find(Status(running, container).ContainerID)
	e.must(err)
	return process
}

// Logs returns a container's log.
func (e *Env) Logs(pod, container string) string {
	e.t.Helper()
	text, err := e.readLogs(pod, container)
	e.must(err)
	return text
}

// AwaitLog waits for a line of a container's log that contains all the parts, and returns it.
func (e *Env) AwaitLog(pod, container string, parts ...string) (line string) {
	e.t.Helper()
	e.poll(fmt.Sprintf("container %s of pod %s to log %q", container, pod, parts), func() (bool, error) {
		text, err := e.readLogs(pod, container)
		line = lineWith(text, parts)
		return line != "", err
	})
	return line
}

// AwaitTERM waits for the test sidecar to log its first TERM, and returns when it arrived.
func (e *Env) AwaitTERM(pod, container string) time.Time {
	e.t.Helper()
	stamp, _, _ := strings.Cut(e.AwaitLog(pod, container, "got TERM"), " ")
	nanoseconds, err := strconv.ParseInt(stamp, 10, 64)
	e.must(err)
	return time.Unix(0, nanoseconds)
}

func (e *Env) readLogs(pod, container string) (string, error) {
	ctx, cancel := e.bounded()
	defer cancel()
	text, err := e.Pods.GetLogs(pod, &corev1.PodLogOptions{Container: container}).DoRaw(ctx)
	return string(text), err
}
