package policy

import (
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

func withClaims(s *scene) { s.Claims, s.Pod.StatusWritten = true, stopEpoch }

func claim(as sidecar.Claim, names ...string) change {
	return func(s *scene) {
		for _, name := range names {
			on(name, func(c *argo.Container) { c.Claim = as })(s)
		}
	}
}

func sharing(s *scene) { s.Pod.SharesProcesses = true }

func uploading(s *scene) { s.Pod.Uploads, s.Pod.Grace = true, time.Hour }

// cutOffByArgo is a step whose node Argo has just ended for argo stop.
func cutOffByArgo(s *scene) {
	all(shutdown(wfv1.ShutdownStrategyStop), node(argo.Node{}))(s)
	s.Workflow.ShutdownSet, s.Workflow.NodesEnded = stopEpoch, map[string]time.Time{"node": stopEpoch}
}

// offloadedShutdown was set at stopEpoch, and Argo last wrote the status that much later.
func offloadedShutdown(written time.Duration) change {
	return func(s *scene) {
		s.Workflow.Offloaded, s.Workflow.Shutdown = true, wfv1.ShutdownStrategyStop
		s.Workflow.ShutdownSet, s.Workflow.StatusWritten = stopEpoch, stopEpoch.Add(written)
	}
}

func TestClaims(t *testing.T) {
	var (
		held       = claim(sidecar.Claimed, "proxy")
		letFinish  = traits("proxy", sidecar.Traits{Stop: executor.StopNever})
		stopped    = change(cutOffByArgo)
		pending    = change(func(s *scene) { s.Pod.Phase = corev1.PodPending })
		noSidecar  = change(func(s *scene) { s.Pod.Containers = s.Pod.Containers[:2] })
		paused     = change(func(s *scene) { s.Pause.Stop = true })
		forbidden  = argo.StopRecord{Undeliverable: "403", Permanent: true}
		ownPolicy  = on("proxy", func(c *argo.Container) { c.OwnPolicy = true })
		mainExited = exit("main", 0)
		unselected = change(func(s *scene) { s.Namespace = &team.Namespace{} })
		seen       = change(func(s *scene) { s.Claiming = s.Claiming.Seeing(s.Facts) })
	)
	for name, c := range map[string]struct {
		given change
		after time.Duration
		want  string
	}{
		"a step at work has none":                     {given: all()},
		"nor has an ordinary step, ever":              {given: all(noSidecar, mainExited)},
		"a sidecar is claimed when the mains end":     {given: mainExited, want: "take proxy"},
		"late, if podsweep was not there to see that": {mainExited, promptClaim + time.Second, "take late proxy"},
		"or began to watch long after":                {given: all(mainExited, func(s *scene) { s.Seen = stopEpoch.Add(time.Minute) }), want: "take late proxy"},
		"one that is in its grace is claimed again":   {given: all(workDone, record("proxy", argo.StopRecord{})), want: "take proxy"},
		"a declared sidecar is argoexec's to end":     {given: all(mainExited, on("proxy", func(c *argo.Container) { c.Wrapped = true }))},
		"a failed main has the others claimed too":    {given: all(add("b", argo.Main), exit("main", 1)), want: "take proxy b"},
		"one that is left to finish, at first sight":  {given: all(letFinish, pending, on("proxy", func(c *argo.Container) { c.State = argo.NotStarted })), want: "take proxy"},
		"a shutdown has all claimed, and late":        {given: stopped, want: "take late wait main proxy"},
		"but not in a pod that Argo would delete":     {given: all(stopped, pending)},
		"nor in an exit handler that goes on":         {given: all(stopped, func(s *scene) { s.Pod.Labels["workflows.argoproj.io/on-exit"] = "true" })},
		"nor in a pod that Argo no longer reads":      {given: all(stopped, labelled)},
		"shared processes are claimed together":       {given: all(sharing, mainExited), want: "take wait proxy"},
		"and the uploader's outlasts the sidecar":     {given: all(sharing, mainExited, exit("proxy", 0), claim(sidecar.Claimed, "wait"))},
		"with no sidecar, sharing costs no write":     {given: all(sharing, noSidecar, mainExited)},
		"restart rules are read first":                {given: all(mainExited, ownPolicy)},
		"and leave the container to Argo":             {given: all(mainExited, ownPolicy, func(s *scene) { s.RulesRead, s.Ruled = true, []string{"proxy"} })},
		"so does an unknown layout":                   {given: all(mainExited, func(s *scene) { s.Pod.UnknownContainer = "wait" })},
		"a claim that failed has its gap":             {all(mainExited, func(s *scene) { s.Claiming = Claiming{Sent: stopEpoch, Failures: 3} }), 3 * time.Second, ""},
		"and is then tried again":                     {all(mainExited, func(s *scene) { s.Claiming = Claiming{Sent: stopEpoch, Failures: 3} }), 4 * time.Second, "take proxy"},
		"a demand claims what it names":               {given: all(mainExited, add("b", argo.Sidecar), demand(Demand{Containers: []string{"b"}})), want: "take b"},

		"a shutdown is Argo's to act on first":             {shutdown(wfv1.ShutdownStrategyStop), time.Hour, ""},
		"with offloaded nodes too":                         {offloadedShutdown(-time.Second), time.Hour, ""},
		"where a new status shows that it has":             {given: offloadedShutdown(0), want: "take late wait main proxy"},
		"but not where its signal would end every process": {given: all(sharing, uploading, shutdown(wfv1.ShutdownStrategyStop)), want: "take late wait main proxy"},
		"a step that saves files is left to Argo's round":  {all(stopped, uploading), argosRound - time.Second, ""},
		"and claimed before Argo looks again":              {all(stopped, uploading), argosRound, "take late wait main proxy"},
		"or once Argo has reached its uploader":            {given: all(stopped, uploading, exit("wait", 0)), want: "take late main proxy"},
		"or has closed its result":                         {given: all(stopped, uploading, node(argo.Node{Saved: true})), want: "take late wait main proxy"},
		"that claim stays if the node's end moves":         {given: all(stopped, uploading, claim(sidecar.ClaimedLate, "wait", "main", "proxy"))},

		"a claim is kept through the grace":              {given: all(workDone, held, record("proxy", argo.StopRecord{}))},
		"and while a collector takes its time":           {all(workDone, held, letFinish), time.Hour, ""},
		"it is given back once nothing needs it":         {given: held, want: "give back proxy"},
		"on a pause":                                     {given: all(workDone, held, paused), want: "give back proxy"},
		"but only once, as another may enforce":          {given: all(workDone, held, paused, func(s *scene) { s.Claiming.GaveBack = true })},
		"in a milder mode":                               {given: all(workDone, held, func(s *scene) { s.Stop = settings.Observe }), want: "give back proxy"},
		"a team's too":                                   {given: all(workDone, held, func(s *scene) { s.TeamSettings, s.Pod.Team = true, &team.Settings{Stop: "off"} }), want: "give back proxy"},
		"a dry run writes nothing even then":             {given: all(workDone, held, func(s *scene) { s.Policy = s.Observing() })},
		"another instance's claim is not ours":           {given: all(workDone, held, paused, func(s *scene) { s.Workflow.Instance = "other" })},
		"nor is one in a namespace of another's":         {given: all(workDone, held, unselected, seen)},
		"unless it was ours to serve before":             {given: all(workDone, held, seen, unselected, seen), want: "give back proxy"},
		"nor is the controller's a demand's":             {given: all(held, demand(Demand{}))},
		"it is given back when podsweep is stuck":        {all(workDone, held, kueue, record("proxy", argo.StopRecord{})), stopGrace, "give back proxy"},
		"even on a collector that was stopped after all": {all(workDone, held, letFinish, record("proxy", argo.StopRecord{KubeletStop: stopEpoch})), time.Hour, "give back proxy"},
		"or may not exec where Argo may":                 {given: all(workDone, held, stranger(false), record("proxy", forbidden)), want: "give back proxy"},
		"but not where Argo would fail as well":          {given: all(workDone, held, stranger(false), record("proxy", noShell))},
		"nor would Argo's kill 1 help an uploader":       {given: all(sharing, mainExited, claim(sidecar.Claimed, "wait", "proxy"), record("wait", forbidden))},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(withClaims, c.given)
			plan := DecideClaims(s.Facts, s.Setup, stopEpoch.Add(c.after))
			var got []string
			if len(plan.Take) > 0 {
				got = append(strings.Fields(map[sidecar.Claim]string{sidecar.Claimed: "take", sidecar.ClaimedLate: "take late"}[plan.As]), argo.ContainerNames(plan.Take)...)
			}
			if len(plan.GiveBack) > 0 {
				got = append(append(got, "give back"), argo.ContainerNames(plan.GiveBack)...)
			}
			assert.Equal(t, c.want, strings.Join(got, " "))
		})
	}

	s := newScene(withClaims, stopped, uploading)
	assert.Equal(t, stopEpoch.Add(argosRound), DecideClaims(s.Facts, s.Setup, stopEpoch).Next)
}

func TestArgoHasTheFirstTurnUnlessAClaimCameInTime(t *testing.T) {
	var (
		late    = claim(sidecar.ClaimedLate, "wait", "main", "proxy")
		stopped = change(cutOffByArgo)
		refused = change(func(s *scene) { s.Claiming = Claiming{Sent: stopEpoch, Failures: 10} })
	)
	seenPending := func(s *scene) {
		s.Pod.Phase = corev1.PodPending
		s.Claiming = s.Claiming.Seeing(s.Facts)
		s.Pod.Phase = corev1.PodRunning
	}
	probed := func(found Uploader) change {
		return all(stopped, late, func(s *scene) { s.Claiming = Claiming{Sent: stopEpoch, Uploader: found} })
	}
	closedLater := func(s *scene) { s.Workflow.NodesEnded["node"] = stopEpoch.Add(10 * time.Second) }
	decideEach(t, withClaims, map[string]stopCase{
		"a claim in time costs no wait":     {given: all(workDone, claim(sidecar.Claimed, "proxy")), want: act(Term, MainExited, "proxy")},
		"nor does one that is on its way":   {given: workDone, want: act(Term, MainExited, "proxy")},
		"a late one leaves a grace to Argo": {all(workDone, late), wait(ArgoSignals, "proxy"), stopGrace, act(Term, MainExited, "proxy")},
		"as does one that is refused":       {all(workDone, refused), wait(ArgoSignals, "proxy"), stopGrace, act(Term, MainExited, "proxy")},
		"the kubelet's TERM is a second one too": {
			all(workDone, late, traits("proxy", sidecar.Traits{Stop: executor.StopByKubelet})), wait(ArgoSignals, "proxy"), stopGrace, act(KubeletStop, RecipeSaysKubelet, "proxy")},
		"argoexec has signalled a declared sidecar": {
			all(workDone, on("proxy", func(c *argo.Container) { c.Wrapped = true })), wait(ArgoSignals, "proxy"), stopGrace, act(Term, MainExited, "proxy")},
		"a person does not wait":                      {given: all(workDone, late, demand(Demand{AtOnce: true})), want: act(Term, MainExited, "proxy")},
		"but a plugin step does":                      {all(workDone, late, demand(Demand{})), wait(ArgoSignals, "proxy"), stopGrace, act(Term, MainExited, "proxy")},
		"a podsweep that makes no claims does not":    {given: all(workDone, func(s *scene) { s.Claims = false }), want: act(Term, MainExited, "proxy")},
		"Argo never signals an artifact-GC pod":       {given: all(workDone, func(s *scene) { s.Pod.Kind, s.Pod.WorkflowUID = argo.ArtifactGCPod, "" }), want: act(Term, MainExited, "proxy")},
		"nor does a signal that would have ended all": {given: all(workDone, late, sharing), want: act(Term, MainExited, "proxy")},
		"a shutdown that has reached the uploader":    {all(stopped, late, exit("wait", 0)), wait(ArgoSignals, "main"), stopGrace, act(Term, NodeEnded, "main")},
		"Argo's second look does not end its turn":    {all(probed(UploaderUnasked), exit("wait", 0), closedLater), wait(ArgoSignals, "main"), 10*time.Second + stopGrace, act(Term, NodeEnded, "main")},
		"an idle uploader is asked whether it runs":   {probed(UploaderUnasked), wait(ArgoSignals, "main"), idleUploaderExits, act(Probe, ArgoSignals, "main")},
		"if so, Argo has skipped the pod":             {given: probed(UploaderRuns), want: act(Term, NodeEnded, "main")},
		"if not, the status is only late":             {probed(UploaderGone), wait(ArgoSignals, "main"), stopGrace, act(Term, NodeEnded, "main")},
		"a busy one is not asked":                     {all(probed(UploaderUnasked), uploading), wait(ArgoSignals, "main"), time.Minute, act(Term, NodeEnded, "main")},
		"with offloaded nodes the turn is as long":    {offloadedShutdown(-time.Second), wait(ArgoSignals, "main"), stopGrace, act(Term, WorkflowShutDown, "main")},
		"with no answer, the status has to do":        {probed(UploaderUnreachable), wait(ArgoSignals, "main"), 10 * time.Second, act(Term, NodeEnded, "main")},
		"with no claim, Argo may be about to":         {all(stopped, refused), wait(ArgoSignals, "main"), stopGrace, act(Term, NodeEnded, "main")},
		"a label keeps Argo away as a claim does":     {all(stopped, labelled), wait(ArgoSignals, "main"), 10 * time.Second, act(Term, NodeEnded, "main")},
		"and is in time if the pod said Pending":      {given: all(stopped, labelled, seenPending), want: act(Term, NodeEnded, "main")},
		"a podsweep that is leaving sends its TERM":   {given: all(stopped, late, uploading, func(s *scene) { s.Unclaiming = true }), want: act(Term, NodeEnded, "main")},
		"the sidecars follow the mains with no second turn": {
			given: all(stopped, late, workDone, record("main", argo.StopRecord{})), want: act(Term, MainExited, "proxy")},
	})
}

func TestNoClaimIsKeptOnAContainerThatPodsweepWillNotEnd(t *testing.T) {
	taken, stuck, idle := 0, 0, 0
	for seed, c := range worlds() {
		plan, w := DecideClaims(c.Facts, c.Setup, c.Now), c.world
		if len(plan.Take) > 0 {
			taken++
			require.True(t, w.Stop == settings.Enforce && w.Claims && !w.Unclaiming && w.own() != nil && w.Pod.Kind == argo.StepPod, "seed %d", seed)
		}
		if w.demanded || c.OutOfScope() || !mayBeSignalled(w.Pod) || (w.Stop != settings.Enforce && w.GC != settings.Enforce) || w.Claiming.GaveBack {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(w.Pod.Containers), func(container argo.Container) bool {
			return !claimed(container) || slices.Contains(argo.ContainerNames(plan.GiveBack), container.Name)
		})
		if w.Stop != settings.Enforce || !w.Claims || w.Unclaiming {
			idle++
			require.Empty(t, kept, "seed %d", seed)
		} else if c.Stuck && c.Stage == stageLastResort && w.own() != nil && w.targets(c.Decision)[0].State == argo.Running {
			stuck++
			require.NotContains(t, argo.ContainerNames(kept), c.Containers[0], "seed %d: %+v", seed, c.Decision)
		}
	}
	assert.Greater(t, min(taken, stuck, idle), 20)
}

func TestClaimsComeToRest(t *testing.T) {
	for seed, c := range worlds() {
		plan := DecideClaims(c.Facts, c.Setup, c.Now)
		if !plan.Due() {
			continue
		}
		s := &scene{c.Facts, c.Setup}
		s.Pod = clone(s.Pod)
		s.Pod.Containers = slices.Clone(s.Pod.Containers)
		all(claim(plan.As, argo.ContainerNames(plan.Take)...), claim(sidecar.Unclaimed, argo.ContainerNames(plan.GiveBack)...))(s)
		require.False(t, DecideClaims(s.Facts, s.Setup, c.Now).Due(), "seed %d: %+v", seed, plan)
	}
}
