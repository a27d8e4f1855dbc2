package policy

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

var (
	noShell   = argo.StopRecord{Undeliverable: "no shell", Permanent: true, NoShell: true}
	proxyKind = sidecar.Kind{Namespace: "team", Container: "proxy", Image: "proxy:1"}
)

func stranger(listens bool) change {
	return all(on("proxy", func(c *argo.Container) { c.Stranger = &argo.Stranger{Image: proxyKind.Image, Listens: listens} }), func(s *scene) {
		s.Pod.Namespace, s.Pod.LastExit, s.UnknownSidecarWait = proxyKind.Namespace, stopEpoch, ptr.To(time.Hour)
	})
}

func known(habits sidecar.Habits) change {
	return func(s *scene) { s.Kinds = sidecar.Kinds{proxyKind: habits} }
}

func TestASidecarWithNoShellIsStoppedByItsKind(t *testing.T) {
	var (
		quiet, listens = all(stranger(false), record("proxy", noShell)), all(stranger(true), record("proxy", noShell))
		outlives       = known(sidecar.Habits{OutlivedSeconds: 600})
		stalled        = record("proxy", argo.StopRecord{Undeliverable: "timed out", Early: true, Retried: stopEpoch.Add(time.Hour)})
		waiting, due   = wait(NoShell, "proxy"), act(KubeletStop, TermUndeliverable, "proxy")
	)
	limit := func(d time.Duration) change { return func(s *scene) { s.UnknownSidecarWait = &d } }
	decideEach(t, workDone, map[string]stopCase{
		"any other gets an hour":                  {quiet, waiting, time.Hour, due},
		"whatever those that listen have done":    {all(quiet, outlives), waiting, time.Hour, due},
		"a new one that listens gets ten minutes": {listens, waiting, 10 * time.Minute, due},
		"and the next none":                       {given: all(listens, outlives), want: due},
		"a shorter wait shortens the ten minutes": {all(listens, limit(time.Minute)), waiting, time.Minute, due},
		"but what it taught ends with it":         {all(listens, known(sidecar.Habits{OutlivedSeconds: 60})), waiting, 10 * time.Minute, due},
		"a long grace period lengthens it":        {all(listens, outlives, func(s *scene) { s.Pod.Grace = 20 * time.Minute }), waiting, 20 * time.Minute, due},
		"time before podsweep came counts":        {all(listens, func(s *scene) { s.Pod.LastExit = stopEpoch.Add(-9 * time.Minute) }), waiting, time.Minute, due},
		"but not by a cluster node's clock alone": {all(listens, func(s *scene) { s.Pod.LastExit, s.Pod.StatusWritten = stopEpoch.Add(-time.Hour), stopEpoch }), waiting, 10 * time.Minute, due},
		"the wait can be endless":                 {given: all(listens, outlives, func(s *scene) { s.UnknownSidecarWait = nil }), want: waiting},
		"another namespace teaches nothing":       {all(listens, outlives, func(s *scene) { s.Pod.Namespace = "other" }), waiting, 10 * time.Minute, due},
		"one that finishes is only ever reported": {all(listens, known(sidecar.Habits{Finishes: true, OutlivedSeconds: 600})), wait(LeftToFinish, "proxy"), 30 * time.Minute, stuck(NotFinishing, "proxy")},
		"with a shell it gets TERM, as from Argo": {given: all(stranger(false), known(sidecar.Habits{Finishes: true})), want: act(Term, MainExited, "proxy")},
		"a terminated workflow does not wait":     {given: all(quiet, known(sidecar.Habits{Finishes: true}), shutdown(wfv1.ShutdownStrategyTerminate)), want: due},
		"nor does a person who names it":          {given: all(quiet, demand(Demand{Containers: []string{"proxy"}})), want: due},
		"a stall says nothing of the shell":       {given: all(stranger(false), stalled), want: due},
		"nor does an exec that is refused": {
			all(stranger(false), record("proxy", argo.StopRecord{Undeliverable: "400", Permanent: true})), wait(ArgoSignals, "proxy"), stopGrace, due},
		"unless its kind is known to have none":    {given: all(stranger(false), stalled, known(sidecar.Habits{NoShell: true})), want: waiting},
		"where processes are shared, Argo ends it": {given: all(stranger(false), sharing, record("proxy", argo.StopRecord{Undeliverable: "shared", Permanent: true})), want: due},
		"but not if it has no shell":               {all(quiet, sharing), waiting, time.Hour, due},
		"unless another has one": {
			given: all(quiet, sharing, add("b", argo.Sidecar), record("b", argo.StopRecord{Undeliverable: "shared", Permanent: true}), exit("b", 0)), want: due},
		"no other container's deadline cuts it off": {given: all(quiet, kueue, labelled, add("b", argo.Sidecar), record("b", argo.StopRecord{}), func(s *scene) { s.Pod.Grace = 0; s.Pod.Containers[3].Stop.Term = stopEpoch.Add(-time.Minute) }), want: stuck(StopWouldLosePod, "b")},
	})
}

func TestWhatIsLearned(t *testing.T) {
	exitsAfter := func(d time.Duration) change {
		return all(on("proxy", func(c *argo.Container) { c.State, c.ExitedAt = argo.Exited, stopEpoch.Add(d) }), func(s *scene) { s.Pod.Phase = corev1.PodSucceeded })
	}
	unreached, patched := record("proxy", noShell), noShell
	patched.KubeletStop = stopEpoch
	noShellAnd := func(h sidecar.Habits) sidecar.Habits { return h.And(sidecar.Habits{NoShell: true, Listens: true}) }
	finishes := sidecar.Habits{Listens: true, Finishes: true}
	for name, c := range map[string]struct {
		given change
		want  sidecar.Habits
	}{
		"nothing from one that has had no exec":      {given: all()},
		"or that got TERM":                           {given: all(record("proxy", argo.StopRecord{}), exitsAfter(time.Second))},
		"or that Argo may have signalled":            {given: all(claim(sidecar.ClaimedLate, "proxy"), exitsAfter(5*time.Second))},
		"or that has a kill command of its own":      {given: all(unreached, on("proxy", func(c *argo.Container) { c.Command = ptr.To("") }))},
		"or that ended before main":                  {given: exitsAfter(-time.Second)},
		"it finishes in a second, before any exec":   {exitsAfter(time.Second), finishes},
		"or during the upload, under a claim":        {all(claim(sidecar.Claimed, "proxy"), exitsAfter(time.Minute)), finishes},
		"or minutes after exec has failed":           {all(unreached, exitsAfter(5*time.Minute)), noShellAnd(finishes)},
		"not if the kubelet was asked to stop it":    {all(record("proxy", patched), exitsAfter(time.Minute)), noShellAnd(sidecar.Habits{})},
		"nor if its pod is being deleted":            {all(unreached, exitsAfter(time.Minute), func(s *scene) { s.Pod.DeleteBy = stopEpoch }), noShellAnd(sidecar.Habits{})},
		"it outlives its step":                       {unreached, noShellAnd(sidecar.Habits{OutlivedSeconds: 600})},
		"a collector may wait for a main that fails": {all(unreached, exit("main", 1)), noShellAnd(sidecar.Habits{})},
		"or one that was stopped":                    {all(unreached, shutdown(wfv1.ShutdownStrategyStop)), noShellAnd(sidecar.Habits{})},
		"what is known is no news":                   {given: all(unreached, known(noShellAnd(sidecar.Habits{OutlivedSeconds: 600})))},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(workDone, stranger(true), c.given)
			assert.Equal(t, c.want, Learn(s.Facts, s.Setup, stopEpoch.Add(10*time.Minute))[proxyKind])
		})
	}
}
