package policy

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

func TestAnEphemeralContainerGetsOneTry(t *testing.T) {
	with := func(edit func(*argo.StopRecord)) change {
		r := noShell
		edit(&r)
		return record("proxy", r)
	}
	due := act(EphemeralTerm, TermUndeliverable, "proxy")
	decideEach(t, all(workDone, record("proxy", noShell)), map[string]stopCase{
		"the kubelet stop comes first":          {given: all(), want: act(KubeletStop, TermUndeliverable, "proxy")},
		"under Kueue":                           {given: kueue, want: due},
		"where the patch is refused":            {given: with(func(r *argo.StopRecord) { r.Refused = stopEpoch }), want: due},
		"or turned off":                         {given: func(s *scene) { s.KubeletStop = false }, want: due},
		"or has cost the workflow a pod":        {given: func(s *scene) { s.Unpatchable = sets.New(s.Pod.WorkflowUID) }, want: due},
		"but not if TERM has failed its step":   {given: func(s *scene) { s.Unpatchable = sets.New(s.Pod.WorkflowUID, NoEphemeral(s.Pod.WorkflowUID)) }, want: stuck(StopWouldLosePod, "proxy")},
		"a sidecar has its wait first":          {all(kueue, stranger(true)), wait(NoShell, "proxy"), 10 * time.Minute, due},
		"a TERM that arrived is not sent again": {all(kueue, record("proxy", argo.StopRecord{})), wait(InGrace, "proxy"), stopGrace, stuck(StopWouldLosePod, "proxy")},
		"PID 1 must be the container's":         {given: all(kueue, sharing), want: stuck(StopWouldLosePod, "proxy")},
		"a step with no uploader is not made to run again": {
			given: all(kueue, func(s *scene) { s.Pod.Retryable, s.Pod.Containers = true, s.Pod.Containers[1:] }), want: stuck(StopWouldFailStep, "proxy")},
		"it has time to start, and the grace": {
			all(kueue, with(func(r *argo.StopRecord) { r.Ephemeral = stopEpoch })), wait(InGrace, "proxy"), stopGrace + 30*time.Second, stuck(StopWouldLosePod, "proxy")},
		"a demand that is refused one asks no more": {given: all(kueue, func(s *scene) { s.EphemeralRefused = "forbidden" }), want: stuck(StopWouldLosePod, "proxy")},
		"a failure is reported at once": {
			given: all(kueue, with(func(r *argo.StopRecord) { r.Ephemeral, r.EphemeralFault = stopEpoch, "forbidden" })), want: stuck(StopWouldLosePod, "proxy")},
	})
}
