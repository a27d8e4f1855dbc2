package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
)

const (
	eventSource = "podsweep-node"
	// stopFailed is the reason of the Event about a stop that the runtime did not confirm.
	stopFailed reason = "StopFailed"
)

func (a *Agent) podLog(ref kube.PodRef) logrus.FieldLogger {
	return a.log.WithFields(logrus.Fields{"namespace": ref.Namespace, "pod": ref.Name, "uid": ref.UID})
}

// report tells of one attempt to stop containers.
func (a *Agent) report(ref kube.PodRef, d decision, containers []container, failure error) {
	var names []string
	for _, c := range containers {
		names = append(names, c.name)
	}
	slices.Sort(names)
	list := strings.Join(names, ", ")
	log := a.podLog(ref).WithFields(logrus.Fields{"reason": d.reason, "containers": list})
	count := func(outcome string) { a.metrics.stops.WithLabelValues(string(d.reason), outcome).Inc() }

	switch {
	case a.config.DryRun:
		count("dry_run")
		log.Info("Would stop containers: " + causes[d.reason])
	case failure != nil:
		count("failed")
		a.event(ref, stopFailed, fmt.Sprintf("Still trying to stop %s through the container runtime: %s. Cause: %s", list, causes[d.reason], failure))
	default:
		count("stopped")
		if !d.due.IsZero() {
			a.metrics.lateness.Observe(time.Since(d.due).Seconds())
		}
		log.Info("Stopped containers: " + causes[d.reason])
		a.event(ref, d.reason, fmt.Sprintf("Stopped %s through the container runtime: %s.", list, causes[d.reason]))
	}
}

func (a *Agent) event(ref kube.PodRef, r reason, message string) {
	warning := event.Warning{
		Pod: ref, Source: corev1.EventSource{Component: eventSource, Host: a.config.NodeName},
		Action: "Stop", Reason: string(r), Message: message,
	}.Event()
	event.Submit(a.pool, warning, func(ctx context.Context) error {
		_, err := a.client.CreateEvent(ctx, warning)
		return err
	}, func(err error) { a.podLog(ref).WithError(err).Warn("Dropped an Event") })
}
