package argo

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var started = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAQueueIsToldFromAPodThatNoNodeCanTake(t *testing.T) {
	const none, preemption = "0/3 nodes are available: ", " preemption: 0/3 nodes are available: 3 Insufficient cpu."
	for message, want := range map[string]Stage{
		"":                                      Queued,
		"3/4 tasks in gang unschedulable":       Queued,
		none + "3 Insufficient nvidia.com/gpu.": Queued,
		none + "1 Too many pods, 2 node(s) had untolerated taint {a: b}.":                                                                            Queued,
		none + "3 node(s) didn't match pod anti-affinity rules.":                                                                                     Queued,
		none + "3 node(s) didn't match Pod's node affinity/selector." + preemption:                                                                   Unplaced,
		none + "3 Insufficient cpu. preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling.":                                Unplaced,
		none + "3 Insufficient cpu. preemption: 0/3 nodes are available: 1 Preemption is not helpful for scheduling, 2 No preemption victims found.": Queued,
		none + "pod has unbound immediate PersistentVolumeClaims.":                                                                                   Unplaced,
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Message: message}}}}
		assert.Equal(t, want, ReadPod(pod, nil).HeldBy.Stage, message)
	}
}

func TestAHoldupCountsFromThePodsLastProgress(t *testing.T) {
	waiting := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "no such image"}}
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{
		Phase:                 corev1.PodPending,
		InitContainerStatuses: []corev1.ContainerStatus{{Name: "init", State: waiting("PodInitializing")}},
		ContainerStatuses:     []corev1.ContainerStatus{{Name: "proxy", State: waiting("PodInitializing")}, {Name: "main", State: waiting("PodInitializing")}},
	}}
	assert.Equal(t, &Holdup{Stage: Preparing}, ReadPod(pod, nil).HeldBy)

	pod.Status.InitContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(started)}}
	assert.Nil(t, ReadPod(pod, nil).HeldBy, "another init container may follow")
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodInitialized, Status: corev1.ConditionTrue}}
	assert.Equal(t, &Holdup{Stage: Pulling, Since: started}, ReadPod(pod, nil).HeldBy)

	pod.Status.ContainerStatuses[0].State, pod.Status.ContainerStatuses[1].State = waiting("InvalidImageName"), waiting("ImagePullBackOff")
	assert.Equal(t, &Holdup{Stage: Creating, Container: "main", Code: "ErrImagePull", Cause: "ImagePullBackOff: no such image", Since: started}, ReadPod(pod, nil).HeldBy)
}

func TestAComplaintLastsOnlyWhileTheKubeletRepeatsIt(t *testing.T) {
	event := func(from, reason string, lasted time.Duration) []*corev1.Event {
		return []*corev1.Event{{
			Source: corev1.EventSource{Component: from}, Reason: reason, Count: 1,
			FirstTimestamp: metav1.NewTime(started.Add(-lasted)), LastTimestamp: metav1.NewTime(started),
		}}
	}
	for name, c := range map[string]struct {
		events []*corev1.Event
		age    time.Duration
		want   bool
	}{
		"no Event":                            {nil, 0, false},
		"a fresh failure":                     {event("kubelet", "FailedMount", 0), firstRepeat, true},
		"one that was not repeated":           {event("kubelet", "FailedMount", 0), firstRepeat + time.Second, false},
		"the gaps grow":                       {event("kubelet", "FailedMount", time.Minute), 2 * time.Minute, true},
		"up to a limit":                       {event("kubelet", "FailedMount", time.Hour), longestRepeat + time.Second, false},
		"which grows once they are thinned":   {slices.Repeat(event("kubelet", "FailedMount", time.Hour), thinnedFrom), thinnedRepeat, true},
		"two failures are not one that lasts": {append(event("kubelet", "FailedCreatePodSandBox", 0), event("kubelet", "FailedMount", time.Hour)...), time.Minute, false},
		"a pull may do without its secret":    {event("kubelet", "FailedToRetrieveImagePullSecret", 0), 0, false},
		"the scheduler's failures are over":   {event("default-scheduler", "FailedScheduling", 0), 0, false},
	} {
		assert.Equal(t, c.want, ReadComplaint(c.events, started.Add(c.age)).Lasting, name)
	}
}

func TestAPodReservesAllOfItsRequestsUntilItEnds(t *testing.T) {
	asking := func(amounts map[corev1.ResourceName]string) corev1.Container {
		c := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}}}
		for name, amount := range amounts {
			c.Resources.Requests[name] = resource.MustParse(amount)
		}
		return c
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{
		asking(map[corev1.ResourceName]string{"cpu": "2", "memory": "1Gi", "nvidia.com/gpu": "2", "nvidia.com/gpumem": "3000"}),
		asking(map[corev1.ResourceName]string{"cpu": "500m", "amd.com/gpu": "1"}),
	}}}
	assert.Equal(t, &Resources{CPU: 2.5, MemoryBytes: 1 << 30, GPU: 3}, ReadPod(pod, nil).Reserved)
	pod.Status.Phase = corev1.PodSucceeded
	assert.Nil(t, ReadPod(pod, nil).Reserved)
}
