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
		"a sidecar's says nothing":            {"proxy", "Failed", "", started, time.Time{}},
		"nor does a hook's":                   {"main", "FailedPostStartHook", "", started, time.Time{}},
		"nor one that stands for several":     {"main", "Failed", "(combined from similar events): Error", started, time.Time{}},
	} {
		event := &corev1.Event{
			InvolvedObject: corev1.ObjectReference{FieldPath: "spec.containers{" + c.container + "}"},
			Reason:         c.reason, Message: c.message, LastTimestamp: metav1.NewTime(c.said),
		}
		assert.Equal(t, c.want, StartFailures(nil).With(event, pod, started).Blocked(pod), name)
	}
}
