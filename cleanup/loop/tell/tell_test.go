package tell

import (
	"testing"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestAnEventIsNamedByWhatHappened(t *testing.T) {
	pod := &argo.Pod{Name: "pod", UID: "first"}
	stuck := policy.Plan{Reason: policy.KubeletStopRefused, Containers: []string{"proxy"}, Detail: "two\nlines"}
	e := newWarning(pod, stuck)
	assert.NotContains(t, e.Event().Message, "\n")
	assert.Equal(t, `two\nlines`, event.CauseOf(e.Event()))

	stuck.Detail = "in other words"
	assert.Equal(t, e.Name(), newWarning(pod, stuck).Name())
	assert.NotEqual(t, e.Name(), newWarning(&argo.Pod{Name: "pod", UID: "successor"}, stuck).Name())
	stuck.Action = policy.Deadline
	assert.NotEqual(t, e.Name(), newWarning(pod, stuck).Name())
}

func TestADryRunSaysWhatItWouldDoAndThePlanOfADemandDoesNot(t *testing.T) {
	for demand, lines := range map[*policy.Demand]int{nil: 1, {Delete: true}: 0} {
		log, logged := logtest.NewNullLogger()
		facts := store.New(nil, scope.Scope{Demand: demand}, log, nil)
		New(nil, facts, nil, nil, nil, NewMetrics(), log).Decision(store.View{
			Facts: policy.Facts{Pod: &argo.Pod{}}, Decision: policy.Decision{Plan: policy.Plan{Action: policy.Delete, Reason: policy.Requested}, Hold: policy.HoldObserve},
		})
		assert.Len(t, logged.AllEntries(), lines)
	}
}
