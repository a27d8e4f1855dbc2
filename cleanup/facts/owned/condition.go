package owned

import (
	"slices"
	"strconv"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// mostCounts bounds the values of a counter that are tried.
const mostCounts = 1000

// mayHaveMet is false only if the object's status shows that it has never met a step's condition.
// A successCondition needs all of its terms, and a failureCondition any.
func (o *Object) mayHaveMet(condition labels.Requirements, all bool) bool {
	met := 0
	for _, term := range condition {
		values, known := o.pastValues(term.Key())
		if !known || term.Matches(labels.Set{}) || slices.ContainsFunc(values, func(value string) bool { return term.Matches(labels.Set{term.Key(): value}) }) {
			met++
		}
	}
	return met == len(condition) || (!all && met > 0)
}

// pastValues returns all that a field can have held, besides nothing. That is known of a few fields, while the object has not ended.
func (o *Object) pastValues(field string) (values []string, known bool) {
	job := o.Kind == JobKind
	switch {
	case o.Work == nil || o.Ended || !o.Retried.IsZero():
	case field == "status.completionTime", field == "status.finishedAt":
		return nil, true
	case job && field == "status.succeeded":
		return upTo(o.Succeeded)
	case job && field == "status.failed":
		return upTo(o.Failed)
	case job && strings.HasPrefix(field, "status.conditions.") && strings.HasSuffix(field, ".type"):
		return []string{string(batchv1.JobSuspended)}, true
	case !job && field == "status.phase":
		return []string{string(wfv1.WorkflowPending), string(wfv1.WorkflowRunning)}, true
	}
	return nil, false
}

func upTo(count int32) (values []string, known bool) {
	for n := range min(count, mostCounts) {
		values = append(values, strconv.Itoa(int(n+1)))
	}
	return values, count <= mostCounts
}
