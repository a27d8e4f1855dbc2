package status

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestASummaryCountsWhatHasLastedAndPutsTheWorstFirst(t *testing.T) {
	leftover := func(workflow string, age time.Duration) Pod {
		return Pod{
			Namespace: "ml", Workflow: workflow, State: Overdue, Action: policy.Term, Reason: policy.MainExited, HoldsUp: true,
			LeftoverSince: noon.Add(-age), Reserves: &argo.Resources{CPU: 2, GPU: 1},
		}
	}
	summary := Status{Pods: []Pod{
		{Namespace: "calm", State: Idle},
		{Namespace: "etl", Phase: corev1.PodSucceeded, State: Overdue, Action: policy.Label, At: noon.Add(-time.Hour)},
		{Namespace: "etl", Phase: corev1.PodSucceeded, State: Paused, Action: policy.Delete},
		{Namespace: "etl", Phase: corev1.PodSucceeded, State: Planned, Action: policy.Delete, At: noon.Add(time.Hour)},
		{Namespace: "etl", State: Stuck, Reason: policy.CannotStart, Cause: "ErrImagePull", HoldsUp: true},
		{Namespace: "etl", State: Waiting, Reason: policy.Queued, HoldsUp: true},
		leftover("train", time.Hour), leftover("train", 2*time.Hour), leftover("just-ended", time.Second),
	}}.Summary(noon)

	ml := Figures{
		Namespace: "ml", Pods: 3, HeldWorkflows: 1, LongestHeldSeconds: 7200, LeftoverPods: 2, HungPods: 2,
		Reserved: argo.Resources{CPU: 4, GPU: 2}, ReservedHours: argo.Resources{CPU: 6, GPU: 3},
		Hangs: []Hang{{Reason: policy.MainExited, Pods: 2}}, StuckPods: []Hang{}, WouldDo: map[policy.Action]int{policy.Term: 3},
	}
	etl := Figures{
		Namespace: "etl", Pods: 5, OverduePods: 1, HungPods: 1,
		Hangs: []Hang{{Reason: policy.CannotStart, Cause: "ErrImagePull", Pods: 1}}, WouldDo: map[policy.Action]int{policy.Label: 1, policy.Delete: 1},
	}
	etl.StuckPods = etl.Hangs
	assert.Equal(t, []Figures{ml, etl}, summary.Namespaces)
	assert.Equal(t, []HeldWorkflow{{"ml", "train", noon.Add(-2 * time.Hour)}}, summary.HeldWorkflows)
	assert.Equal(t, slices.Concat(ml.Hangs, etl.Hangs), summary.Total.Hangs)
	assert.Equal(t, 9, summary.Total.Pods)
}

func TestRootCausesAreRankedByTheWorkflowsBehindThem(t *testing.T) {
	root := func(kind why.Kind, name string, state why.State) *why.Link {
		return &why.Link{Subject: why.Subject{Kind: kind, Name: name}, State: state}
	}
	proxy, other, step := root(why.KindSidecar, "proxy", why.Stuck), root(why.KindSidecar, "other", why.Stuck), root(why.KindPod, "step", why.Working)
	summary := Status{Workflows: []why.Verdict{
		{Name: "a", State: why.Stuck, Root: other}, {Name: "b", State: why.Stuck, Root: proxy},
		{Name: "c", State: why.Waiting, Root: proxy, Cron: "hourly"}, {Name: "d", State: why.Waiting, Root: proxy, Cron: "hourly"},
		{Name: "e", State: why.Waiting, Root: step}, {Name: "f", State: why.Working, Root: step}, {Name: "g", State: why.Finished},
	}}.Summary(noon)
	assert.Equal(t, []RootCause{
		{Kind: why.KindSidecar, State: why.Stuck, Count: 2, Workflows: 4, Crons: 1, Worst: *proxy, Example: "/b"},
		{Kind: why.KindPod, State: why.Working, Count: 1, Workflows: 1, Worst: *step, Example: "/e"},
	}, summary.RootCauses)
	assert.Equal(t, why.Counts{Stuck: 2, Waiting: 3, Working: 1}, summary.Total.Workflows)
}

func TestAPodCountsOnlyOnceAPodsweepWouldHaveDealtWithIt(t *testing.T) {
	for age, want := range map[time.Duration]int{overdueAfter: 0, overdueAfter + time.Nanosecond: 1} {
		total := Status{Pods: []Pod{
			{Action: policy.Term, HoldsUp: true, LeftoverSince: noon.Add(-age)},
			{Action: policy.Label, Phase: corev1.PodSucceeded, At: noon.Add(-age)},
		}}.Summary(noon).Total
		assert.Equal(t, []int{want, want, want, want}, []int{total.LeftoverPods, total.HeldWorkflows, total.HungPods, total.OverduePods}, age)
	}
}

func TestArgoLooksFrozenOnlyIfNothingIsDoneWhileWorkWaits(t *testing.T) {
	late := noon.Add(-argoPatience - time.Second)
	signal, label, doneSince := Pod{duty: duty{due: late, signal: true}}, Pod{duty: duty{due: late}}, Pod{duty: duty{done: noon}}
	for name, c := range map[string]struct {
		pods []Pod
		want Health
	}{
		"no pods":                          {nil, NothingOverdue},
		"work that is only due":            {[]Pod{{duty: duty{due: noon.Add(-argoPatience)}}}, NothingOverdue},
		"a label needs no exec":            {[]Pod{label}, Frozen},
		"a few sidecars may have no shell": {slices.Repeat([]Pod{signal}, argoWorkers-1), MissingPods},
		"one for each worker":              {slices.Repeat([]Pod{signal}, argoWorkers), Frozen},
		"a later pod has been labelled":    {append(slices.Repeat([]Pod{signal}, argoWorkers), label, doneSince), MissingPods},
	} {
		assert.Equal(t, c.want, judgeArgo(c.pods, noon).Health, name)
	}
}
