package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestAPodsStandingFollowsItsDecisionAndEvents(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	due := func(ago time.Duration) policy.Decision {
		return policy.Decision{Plan: policy.Plan{Action: policy.Delete, Due: now.Add(-ago)}}
	}
	failing := event.Warning{Reason: string(policy.ActionFailing), Message: "in any words", Cause: "forbidden"}.Event()
	failing.LastTimestamp = metav1.NewTime(now.Add(-time.Minute))

	for name, test := range map[string]struct {
		decision policy.Decision
		events   []*corev1.Event
		state    Standing
		action   policy.Action
		detail   string
	}{
		"a wait for a change is idle":     {policy.Decision{Plan: policy.Plan{Next: now.Add(time.Hour)}}, nil, Idle, policy.None, ""},
		"a wait for a time is planned":    {policy.Decision{Plan: policy.Plan{Then: policy.Term, Next: now.Add(time.Hour)}}, nil, Planned, policy.Term, ""},
		"a stop under way says so":        {policy.Decision{Plan: policy.Plan{Stopping: true, Reason: policy.InGrace}}, nil, Stopping, policy.None, ""},
		"an action is due up to a limit":  {due(overdueAfter), nil, Due, policy.Delete, ""},
		"and overdue after it":            {due(overdueAfter + time.Second), nil, Overdue, policy.Delete, ""},
		"an action that fails is stuck":   {due(time.Hour), []*corev1.Event{failing}, Stuck, policy.Delete, "forbidden"},
		"an earlier failure is not its":   {due(time.Second), []*corev1.Event{failing}, Due, policy.Delete, ""},
		"a failure is over with its work": {policy.Decision{}, []*corev1.Event{failing}, Idle, policy.None, ""},
	} {
		t.Run(name, func(t *testing.T) {
			status := describe(&argo.Pod{}, test.decision, policy.Burden{}, test.events, now)
			assert.Equal(t, test.state, status.State)
			assert.Equal(t, test.action, status.Action)
			assert.Equal(t, test.detail, status.Detail)
		})
	}
}
