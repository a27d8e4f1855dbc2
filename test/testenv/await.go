package testenv

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const pollInterval = 250 * time.Millisecond

// Await polls until done is true, and fails the test after Timeout. The text completes "waiting for".
func (e *Env) Await(what string, done func() bool) {
	e.t.Helper()
	e.poll(what, func() (bool, error) { return done(), nil })
}

// poll outlasts errors, since the API server may be restarting or the object not there yet.
func (e *Env) poll(what string, done func() (bool, error)) {
	e.t.Helper()
	deadline := time.Now().Add(e.Timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, pollInterval) {
		ok, err := done()
		if ok && err == nil {
			return
		}
		if time.Now().After(deadline) {
			if err != nil {
				what += ": " + err.Error()
			}
			e.t.Fatalf("gave up after %s waiting for %s", e.Timeout, what)
		}
		time.Sleep(pause)
	}
}

// Consistently fails the test unless holds stays true for the whole period.
func (e *Env) Consistently(what string, period time.Duration, holds func() bool) {
	e.t.Helper()
	for began := time.Now(); ; time.Sleep(pollInterval) {
		elapsed := time.Since(began)
		if !holds() {
			e.t.Fatalf("no longer true after %s: %s", elapsed.Round(time.Millisecond), what)
		}
		if elapsed >= period {
			return
		}
	}
}

// Events returns the Events about the pod of that name.
func (e *Env) Events(pod string) []corev1.Event {
	e.t.Helper()
	return e.EventsWhere("involvedObject.kind=Pod,involvedObject.name=" + pod)
}

// EventsWhere returns the Events that a field selector matches.
func (e *Env) EventsWhere(fields string) []corev1.Event {
	e.t.Helper()
	list, err := e.Cluster.Kube.CoreV1().Events(e.Namespace).List(e.t.Context(), metav1.ListOptions{FieldSelector: fields})
	e.must(err)
	return list.Items
}

// AwaitEvent waits for an Event with that reason about the pod.
func (e *Env) AwaitEvent(object, reason string) (event corev1.Event) {
	e.t.Helper()
	e.Await(fmt.Sprintf("a %s Event about %s", reason, object), func() bool {
		for _, event = range e.Events(object) {
			if event.Reason == reason {
				return true
			}
		}
		return false
	})
	return event
}

func lineWith(text string, parts []string) string {
	for line := range strings.Lines(text) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			return strings.TrimSuffix(line, "\n")
		}
	}
	return ""
}
