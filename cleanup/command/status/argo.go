package status

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	// argoPatience is several of Argo's rounds over a workflow. A message below names it.
	argoPatience = time.Minute
	// argoWorkers is the default number of Argo's cleanup workers. Each stalled exec holds one.
	argoWorkers = 4
)

// Health is how Argo's own cleanup looks from the pods. Only its metrics can tell for sure.
type Health string

// The healths.
const (
	// Frozen means that work is overdue, and that none has been done since.
	Frozen Health = "Frozen"
	// MissingPods means that some pods are overdue, though the cleanup may be running.
	MissingPods Health = "MissingPods"
	// NothingOverdue means that Argo, or a podsweep, keeps up.
	NothingOverdue Health = "NothingOverdue"
)

// ArgoCleanup is a Health, and the grounds for it.
type ArgoCleanup struct {
	Health  Health `json:"health"`
	Message string `json:"message"`
}

// duty is what stock Argo has to do for one pod, or has done.
type duty struct {
	// due is when it should have signalled the pod or, if that has finished, labelled or deleted it.
	due    time.Time
	signal bool
	// done is when a pod ended that somebody has labelled since.
	done time.Time
}

func dutyOf(facts policy.Facts, setup policy.Setup, delayUnknown bool, now time.Time) duty {
	pod := facts.Pod
	if pod.LabelledCompleted() {
		return duty{done: pod.LastExit}
	}
	stock := policy.Setup{Policy: settings.Policy{Stop: settings.Enforce, GC: settings.Enforce}, Argo: setup.Argo}
	if delayUnknown && facts.Workflow != nil && facts.Workflow.GC.Delay == nil {
		stock.Doubt = "only Argo knows its delay"
	}
	d := policy.Foresee(facts, stock, now)
	// A container that podsweep has begun to stop says nothing about Argo.
	touched := slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.Stop != nil })
	switch {
	case d.Action == policy.None || d.Delayed() || d.Stage == policy.StageOwnerless:
	case !d.Stopping && pod.Terminal():
		return duty{due: d.Due}
	case d.Stopping && !touched:
		return duty{due: policy.Weigh(facts, d.Plan, now).Leftover, signal: true}
	}
	return duty{}
}

func (d duty) late(now time.Time) bool { return !d.due.IsZero() && now.Sub(d.due) > argoPatience }

// judgeArgo goes by the one queue that Argo has for signals, labels and deletes. A signal alone can also fail for want of a shell.
func judgeArgo(pods []Pod, now time.Time) ArgoCleanup {
	var lastDone time.Time
	for i := range pods {
		if done := pods[i].duty.done; done.After(lastDone) {
			lastDone = done
		}
	}
	var oldest time.Duration
	var signals, writes, signalsSince, writesSince int
	for i := range pods {
		d := pods[i].duty
		if !d.late(now) {
			continue
		}
		all, since := &writes, &writesSince
		if d.signal {
			all, since = &signals, &signalsSince
		}
		if *all++; d.due.After(lastDone) {
			*since++
		}
		oldest = max(oldest, now.Sub(d.due))
	}

	overdue := fmt.Sprintf("pods have waited up to %s for it, %d for a signal and %d for a label or a delete", duration.HumanDuration(oldest), signals, writes)
	switch {
	case writesSince > 0 || signalsSince >= argoWorkers:
		return ArgoCleanup{Frozen, "It looks frozen: " + overdue + "."}
	case signals+writes > 0:
		return ArgoCleanup{MissingPods, "It leaves some work undone: " + overdue + "."}
	}
	return ArgoCleanup{NothingOverdue, "No pod has waited over a minute for it."}
}
