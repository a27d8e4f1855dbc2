package argo

import (
	"bytes"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A grace period is any int64 of seconds, which would overflow a Duration
// into the past once a few of them are added up.
const longestGraceSeconds = 365 * 24 * 60 * 60

func seconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), longestGraceSeconds)) * time.Second
}

func lastExit(pod *corev1.Pod) time.Time {
	var last time.Time
	untimed := false
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			if exit := statuses[i].State.Terminated; exit != nil {
				last, untimed = latest(last, exit.FinishedAt.Time), untimed || exit.FinishedAt.IsZero()
			}
		}
	}
	if !last.IsZero() && !untimed {
		return last
	}
	last = latest(last, pod.CreationTimestamp.Time)
	for _, condition := range pod.Status.Conditions {
		last = latest(last, condition.LastTransitionTime.Time)
	}
	return last
}

const statusKey = `"f:status"`

// written is when a field last changed. It rests on the API server's note of when each writer last changed the fields that it owns.
// Where there is no such note, it is the object's creation.
func written(meta *metav1.ObjectMeta, field string) time.Time {
	var last time.Time
	key := []byte(`"f:` + field + `"`)
	for _, entry := range meta.ManagedFields {
		if entry.Time == nil || entry.FieldsV1 == nil {
			continue
		}
		// The status comes last, and may hold a copy of the spec.
		fields := entry.FieldsV1.Raw
		if i := bytes.Index(fields, []byte(statusKey)); i >= 0 {
			fields = fields[:i+len(statusKey)]
		}
		if bytes.Contains(fields, key) {
			last = latest(last, entry.Time.Time)
		}
	}
	if last.IsZero() {
		return meta.CreationTimestamp.Time
	}
	return last
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
