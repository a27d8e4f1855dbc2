package argo

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The kubelet writes a pod's status before it starts containers, and not again until it has dealt with them all.
// Behind a slow pull or a postStart hook, a step can therefore run from start to end in a pod that still says Pending.

// Unreported names the mains, and then the uploader, that may be running although the pod's status does not say so.
func (p *Pod) Unreported() (names []string) {
	if p.Kind != StepPod || p.Host == "" || p.Terminal() || p.Phase == corev1.PodRunning {
		return nil
	}
	for _, role := range []Role{Main, PossibleMain, Wait} {
		for _, c := range p.Containers {
			if c.Role == role && c.State == NotStarted {
				names = append(names, c.Name)
			}
		}
	}
	return names
}

// StartFailures says when the kubelet last failed to start each container of a pod. The name "" stands for the whole pod. It is never changed once made.
type StartFailures map[string]time.Time

// FailsToStart is Complains, but takes the Normal Event of a pull's backoff too. Up to 1.31 a kubelet that has
// to thin a pod's Events sends only the first of each round, and that is the one.
func FailsToStart(event *corev1.Event) bool { return Complains(event) || pullBacksOff(event) }

func pullBacksOff(event *corev1.Event) bool {
	return event.Source.Component == "kubelet" && event.Reason == "BackOff" && strings.HasPrefix(event.Message, "Back-off pulling image")
}

// With adds an Event about the pod for which FailsToStart is true, and that has arrived just now.
func (f StartFailures) With(event *corev1.Event, pod *Pod, now time.Time) StartFailures {
	_, name, _ := strings.Cut(strings.TrimSuffix(event.InvolvedObject.FieldPath, "}"), "{")
	switch {
	case strings.HasPrefix(event.Message, "(combined from similar events)"):
		// Such an Event keeps the container of the first that it stood for.
		return f
	case name == "":
	case event.Reason != "Failed" && !pullBacksOff(event):
		// A hook fails in a container that has started.
		return f
	case !slices.Contains(pod.Unreported(), name) && (pod.HeldBy == nil || pod.HeldBy.Container != name):
		return f
	}
	// The kubelet may have held the Event back, and its clock may be ahead. It rounds down to the second.
	at := event.LastTimestamp.Add(time.Second)
	if at.After(now) {
		at = now
	}
	next := StartFailures{}
	maps.Copy(next, f)
	next[name] = latest(next[name], at)
	return next
}

// Blocked returns the last time at which the failures show that none of the pod's Unreported mains had started.
func (f StartFailures) Blocked(pod *Pod) time.Time {
	var mains []time.Time
	for _, c := range pod.Containers {
		if c.State == NotStarted && (c.Role == Main || c.Role == PossibleMain) {
			mains = append(mains, f[c.Name])
		}
	}
	var blocked time.Time
	if len(mains) > 0 {
		blocked = slices.MinFunc(mains, time.Time.Compare)
	}
	// A volume or an init container comes before every main.
	if held := pod.HeldBy; held != nil && (held.Stage == Preparing || !pod.Initialized) {
		blocked = latest(blocked, f[held.Container])
	}
	return blocked
}
