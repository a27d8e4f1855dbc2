package argo

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// firstRepeat is far longer than the kubelet takes to try again after a first failure.
	firstRepeat = 30 * time.Second
	// longestRepeat is a little over the longest that it waits to try a volume again.
	longestRepeat = 150 * time.Second
	// After 25 Events of any kind about one pod, it sends one in five minutes.
	thinnedFrom   = 15
	thinnedRepeat = 10 * time.Minute
)

// Complaint is what the kubelet's Events say of a pod that has not started or is not Ready, such as a volume that does not mount.
type Complaint struct {
	// Read is when the Events were read. It is zero until then.
	Read time.Time
	// Code and Cause are those of the last failure, and empty if there is none.
	Code, Cause string
	// Since is when a failure with that Code was first told of.
	Since time.Time
	// Lasting is true if the failure keeps coming back. An Event outlives its fault.
	Lasting bool
	// Probe is the last failure of a readiness or startup probe.
	Probe string
}

// Explains reports whether ReadComplaint has a use for an Event.
func Explains(event *corev1.Event) bool { return Complains(event) || failsProbe(event) }

func failsProbe(event *corev1.Event) bool {
	return event.Source.Component == "kubelet" && event.Reason == "Unhealthy"
}

func byLastTime(a, b *corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }

// Complains reports whether an Event is a failure of the kubelet's, or to attach a volume.
func Complains(event *corev1.Event) bool {
	from := event.Source.Component
	failure := strings.HasPrefix(event.Reason, "Failed") && event.Reason != "FailedToRetrieveImagePullSecret"
	return (from == "kubelet" || from == "attachdetach-controller") && (failure || event.Reason == "NetworkNotReady")
}

// ReadComplaint reduces one pod's Warning Events.
func ReadComplaint(events []*corev1.Event, now time.Time) Complaint {
	var probe string
	if probes := slices.DeleteFunc(slices.Clone(events), func(event *corev1.Event) bool { return !failsProbe(event) }); len(probes) > 0 {
		probe = clip(strings.TrimRight(slices.MaxFunc(probes, byLastTime).Message, ": \n"))
	}
	failures := slices.DeleteFunc(slices.Clone(events), func(event *corev1.Event) bool { return !Complains(event) })
	if len(failures) == 0 {
		return Complaint{Read: now, Probe: probe}
	}
	last := slices.MaxFunc(failures, byLastTime)
	since, told := last.LastTimestamp.Time, int32(0)
	for _, event := range failures {
		if told += event.Count; event.Reason == last.Reason && event.FirstTimestamp.Time.Before(since) {
			since = event.FirstTimestamp.Time
		}
	}
	longest := longestRepeat
	if told >= thinnedFrom {
		longest = thinnedRepeat
	}
	return Complaint{
		Read: now, Code: clip(last.Reason), Cause: clip(words(last.Reason, last.Message)), Since: since, Probe: probe,
		// The kubelet's gaps double, so a fault that lasts is told again before as long has passed as it has lasted.
		Lasting: now.Sub(last.LastTimestamp.Time) <= min(2*last.LastTimestamp.Sub(since)+firstRepeat, longest),
	}
}
