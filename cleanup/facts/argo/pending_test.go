package argo

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAFailureToStartMainShowsThatItHasNot(t *testing.T) {
	pod := &Pod{
		Kind: StepPod, Host: "node", Phase: corev1.PodPending, Initialized: true, HeldBy: &Holdup{Stage: Creating, Container: "main"},
		Containers: []Container{{Name: "wait", Role: Wait, State: Running}, {Name: "main", Role: Main}, {Name: "proxy"}},
	}
	assert.Equal(t, []string{"main"}, pod.Unreported())
	for name, c := range map[string]struct {
		container, reason, message string
		said, want                 time.Time
	}{
		"a failure counts from its arrival":   {"main", "Failed", "Error: ErrImagePull", started, started},
		"whatever a clock that is ahead says": {"main", "Failed", "", started.Add(time.Hour), started},
		"unless it was held back":             {"main", "Failed", "", started.Add(-time.Minute), started.Add(time.Second - time.Minute)},
		"the backoff of its pull counts":      {"main", "BackOff", `Back-off pulling image "absent:1"`, started, started},
		"that of a restart does not":          {"main", "BackOff", "Back-off restarting failed container", started, time.Time{}},
		"a sidecar's says nothing":            {"proxy", "Failed", "", started, time.Time{}},
		"nor does a hook's":                   {"main", "FailedPostStartHook", "", started, time.Time{}},
		"nor one that stands for several":     {"main", "Failed", "(combined from similar events): Error", started, time.Time{}},
	} {
		event := &corev1.Event{
			Source: corev1.EventSource{Component: "kubelet"}, InvolvedObject: corev1.ObjectReference{FieldPath: "spec.containers{" + c.container + "}"},
			Reason: c.reason, Message: c.message, LastTimestamp: metav1.NewTime(c.said),
		}
		assert.Equal(t, c.want, StartFailures(nil).With(event, pod, started).Blocked(pod), name)
	}
}
