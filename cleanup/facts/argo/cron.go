package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A cron names its zone, and the image has no files.

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// mostSchedules bounds the time that one cron can cost.
const mostSchedules = 100

// Cron is what podsweep keeps of a CronWorkflow.
type Cron struct {
	Namespace, Name, ResourceVersion string
	// SkipsFrom is its first run after the last that it has made. It is zero unless an active run makes it skip that.
	SkipsFrom time.Time
	Active    []types.UID
}

// Skips reports whether the cron has left out a run, and goes on doing so until the workflow has ended.
func (c *Cron) Skips(w *Workflow, now time.Time) bool {
	return !c.SkipsFrom.IsZero() && c.SkipsFrom.Before(now) && slices.Contains(c.Active, w.UID)
}

// ReadCron reduces a CronWorkflow's JSON to its facts. One that does not fit Argo's types makes no runs, and so skips none.
func ReadCron(data json.RawMessage) (*Cron, error) {
	var meta metav1.PartialObjectMetadata
	if err := kjson.Unmarshal(data, &meta); err != nil {
		return nil, fmt.Errorf("decode a cron's metadata: %w", err)
	}
	var document struct {
		Spec struct {
			Schedule  string                 `json:"schedule"`
			Schedules []string               `json:"schedules"`
			Timezone  string                 `json:"timezone"`
			Policy    wfv1.ConcurrencyPolicy `json:"concurrencyPolicy"`
			Suspend   bool                   `json:"suspend"`
		} `json:"spec"`
		Status struct {
			Active        []corev1.ObjectReference `json:"active"`
			LastScheduled metav1.Time              `json:"lastScheduledTime"`
			Phase         wfv1.CronWorkflowPhase   `json:"phase"`
		} `json:"status"`
	}
	c, spec, status := &Cron{Namespace: meta.Namespace, Name: meta.Name, ResourceVersion: meta.ResourceVersion}, &document.Spec, &document.Status
	if fits := kjson.Unmarshal(data, &document) == nil; !fits || spec.Policy != wfv1.ForbidConcurrent || spec.Suspend || status.Phase == wfv1.StoppedPhase {
		return c, nil
	}
	for _, run := range status.Active {
		c.Active = append(c.Active, run.UID)
	}
	if spec.Schedule != "" {
		spec.Schedules = []string{spec.Schedule}
	}
	// Argo notes no skipped run, so they follow from the schedule. With no zone that is its controller's, which is nearly always UTC.
	last := latest(status.LastScheduled.Time, meta.CreationTimestamp.Time)
	for _, line := range spec.Schedules[:min(len(spec.Schedules), mostSchedules)] {
		if !strings.Contains(line, "TZ=") {
			line = "CRON_TZ=" + cmp.Or(spec.Timezone, "UTC") + " " + line
		}
		// The parser panics at a zone that no space follows.
		schedule, err := cron.ParseStandard(line + " ")
		// It would search five years for a field that it has let through empty.
		if fields, ok := schedule.(*cron.SpecSchedule); err != nil || (ok && (fields.Minute == 0 || fields.Hour == 0)) {
			continue
		}
		if next := schedule.Next(last); c.SkipsFrom.IsZero() || (!next.IsZero() && next.Before(c.SkipsFrom)) {
			c.SkipsFrom = next
		}
	}
	return c, nil
}
