package argo

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// firstRepeat is far longer than the kubelet takes to try again after a first failure.
	firstRepeat = 30 * time.Second
	// longestRepeat is twice the gap to which the kubelet thins out the Events of one pod.
	longestRepeat = 10 * time.Minute
)

// Complaint is what the kubelet's Events say of a pod that is Preparing, such as a volume that does not mount.
type Complaint struct {
	// Read is when the Events were read. It is zero until then.
	Read time.Time
	// Code and Cause are those of the last failure, and empty if there is none.
	Code, Cause string
	// Lasting is true if the failure keeps coming back. An Event outlives its fault.
	Lasting bool
}

// Complains reports whether an Event is a failure of the kubelet's, or to attach a volume.
func Complains(event *corev1.Event) bool {
	from := event.Source.Component
	failure := strings.HasPrefix(event.Reason, "Failed") && event.Reason != "FailedToRetrieveImagePullSecret"
	return (from == "kubelet" || from == "attachdetach-controller") && (failure || event.Reason == "NetworkNotReady")
}

// ReadComplaint reduces one pod's Warning Events.
func ReadComplaint(events []*corev1.Event, now time.Time) Complaint {
	complaint := Complaint{Read: now}
	var first, last time.Time
	for _, event := range events {
		if !Complains(event) {
			continue
		}
		if first.IsZero() || event.FirstTimestamp.Time.Before(first) {
			first = event.FirstTimestamp.Time
		}
		if !event.LastTimestamp.Time.Before(last) {
			last, complaint.Code, complaint.Cause = event.LastTimestamp.Time, clip(event.Reason), clip(words(event.Reason, event.Message))
		}
	}
	// The kubelet's gaps double, so a fault that lasts is told again before as long has passed as it has lasted.
	complaint.Lasting = !last.IsZero() && now.Sub(last) <= min(2*last.Sub(first)+firstRepeat, longestRepeat)
	return complaint
}
