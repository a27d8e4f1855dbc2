package policy

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

// world is any combination of facts and settings, whether a cluster could produce it or not.
type world struct {
	Facts
	Setup
	Now time.Time
	// demanded is true for podsweep stop and the plugin.
	demanded bool
	// Begun and Finished are the truth about a step whose status still says Pending. They are zero until it gets there.
	Begun, Finished time.Time
}

// layouts are pods as Argo lays them out, read as the controller reads them. A container's name says its true part.
func layouts() (pods []*argo.Pod) {
	run := func(name, subcommand, template string) corev1.Container {
		c := corev1.Container{Name: name, Command: []string{"argoexec", subcommand}}
		if template != "" {
			c.Env = []corev1.EnvVar{{Name: "ARGO_TEMPLATE", Value: template}}
		}
		return c
	}
	const set = `{"containerSet":{"containers":[{"name":"main"},{"name":"member"}]}}`
	main, member, declared := run("main", "emissary", ""), run("member", "emissary", ""), run("declared", "emissary", "")
	wait, injected := run("wait", "wait", ""), corev1.Container{Name: "injected"}
	init := func(template string) []corev1.Container { return []corev1.Container{run("init", "init", template)} }
	for _, spec := range []corev1.PodSpec{
		{InitContainers: init("{}"), Containers: []corev1.Container{main, wait, injected, declared}},
		{InitContainers: init(set), Containers: []corev1.Container{main, wait, member, injected}},
		{InitContainers: init("offloaded"), Containers: []corev1.Container{main, wait, injected, member}},
		{InitContainers: init("{}"), Containers: []corev1.Container{main, injected, {Name: "other"}}},
		{Containers: []corev1.Container{main, run("supervisor", "supervisor", "{}"), injected, {Name: "other"}}},
		{Containers: []corev1.Container{main, run("supervisor", "supervisor", set), member, injected}},
		{Containers: []corev1.Container{run("main", "emissary", "{}"), injected}},
		{Containers: []corev1.Container{main, run("unknown", "butler", "{}"), injected}},
	} {
		running := corev1.ContainerStatus{Name: "unknown", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
		pods = append(pods, argo.ReadPod(&corev1.Pod{Spec: spec, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{running}}}, nil))
	}
	return pods
}

var readLayouts = sync.OnceValue(layouts)

// drawWorld expands one seed. rapid favours the first of a set of choices, which
// would leave the rare actions, those that need a dozen facts to line up, unreached.
func drawWorld(t *rapid.T) world {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream")))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	moment := func() time.Time {
		return stopEpoch.Add(-pick(r, 0, time.Second, 15*time.Second, time.Minute, time.Hour))
	}
	sometimes := func(n int) time.Time {
		if oneIn(n) {
			return moment()
		}
		return time.Time{}
	}
	duration := func() *time.Duration {
		d := pick(r, 0, 10*time.Second, 24*time.Hour)
		return pick(r, nil, &d)
	}
	gc := func() argo.PodGC {
		selector := pick(r, nil, nil, labels.SelectorFromSet(labels.Set{"collect": "true"}))
		return argo.PodGC{Delay: duration(), DelayOnPods: oneIn(8), Selector: selector, Strategy: pick(r, wfv1.PodGCOnPodNone,
			wfv1.PodGCOnPodCompletion, wfv1.PodGCOnPodSuccess, wfv1.PodGCOnWorkflowCompletion, wfv1.PodGCOnWorkflowSuccess)}
	}

	pod := &argo.Pod{
		Kind:        pick(r, argo.StepPod, argo.StepPod, argo.StepPod, argo.StepPod, argo.AgentPod, argo.ArtifactGCPod, argo.Foreign),
		WorkflowUID: pick[types.UID](r, "ours", "ours", "ours", "ours", ""),
		UID:         "pod", Daemon: oneIn(6), Retryable: !oneIn(3), StatusWritten: moment(),
		NodeID: "node", Created: moment(), LastExit: moment(), DeleteBy: sometimes(4), Released: oneIn(4), Keep: oneIn(8), GC: gc(),
		Phase:      pick(r, corev1.PodRunning, corev1.PodRunning, corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed, corev1.PodUnknown),
		Grace:      pick(r, 0, 5*time.Second, 30*time.Second, 2*time.Hour),
		Labels:     map[string]string{argo.CompletedLabel: pick(r, "false", "false", "true"), "collect": pick(r, "true", "false")},
		Finalizers: pick(r, nil, []string{argo.StatusFinalizer}, []string{"example.com/other"}),
	}
	if oneIn(4) {
		pod.Labels["workflows.argoproj.io/on-exit"] = "true"
	}
	layout := pick(r, readLayouts()...)
	for _, c := range layout.Containers[:1+max(r.IntN(len(layout.Containers)), r.IntN(len(layout.Containers)))] {
		c.State, c.MayRestart, c.NoExitFile = pick(r, argo.Running, argo.Running, argo.Exited, argo.Exited, argo.NotStarted), oneIn(8), oneIn(3)
		if c.State == argo.Running && c.Name == layout.UnknownContainer {
			pod.UnknownContainer = c.Name
		}
		if c.Role == argo.Sidecar && oneIn(2) {
			c.Traits = sidecar.Traits{
				Stop: pick(r, executor.StopByExec, executor.StopByKubelet, executor.StopNever), Network: oneIn(3), Known: true,
				OnTerm: pick(r, sidecar.UnknownExit, sidecar.ExitsZero, sidecar.ExitsZero, sidecar.ExitsNonZero),
			}
		}
		if c.State == argo.Exited {
			c.ExitCode, c.ExitedAt = pick[int32](r, 0, 0, 137), moment()
		}
		if oneIn(2) {
			c.Stop = &argo.StopRecord{Term: moment(), Undeliverable: pick(r, "", "no shell"), KubeletStop: sometimes(4), Refused: sometimes(4), Deadline: sometimes(12)}
			c.Stop.Permanent = c.Stop.Undeliverable != "" && oneIn(2)
			c.Stop.Early = c.Stop.Undeliverable != "" && !c.Stop.Permanent && oneIn(3)
		}
		pod.Containers = append(pod.Containers, c)
	}

	if oneIn(3) {
		// Most rules are about a step whose main has just ended well.
		pod.Kind, pod.Phase, pod.DeleteBy = argo.StepPod, corev1.PodRunning, time.Time{}
		pod.Containers[0].State, pod.Containers[0].ExitCode, pod.Containers[0].ExitedAt = argo.Exited, 0, moment()
	}

	w := world{Now: stopEpoch, Facts: Facts{Pod: pod, Seen: moment(), WorkflowRead: pick(r, stopEpoch, stopEpoch, sometimes(2)), HostRead: sometimes(1), HostLost: oneIn(2)}}
	if !oneIn(6) {
		w.Workflow = &argo.Workflow{UID: pick[types.UID](r, "ours", "ours", "ours", "ours", "namesake"), Created: pick(r, time.Time{}, moment()), Instance: pick(r, "", "", "", "", "other"), AwaitsPods: oneIn(5)}
		if oneIn(8) {
			w.Workflow.Fault = "unreadable"
		} else {
			w.Workflow.Phase = pick(r, wfv1.WorkflowRunning, wfv1.WorkflowRunning, wfv1.WorkflowUnknown, wfv1.WorkflowSucceeded, wfv1.WorkflowFailed)
			w.Workflow.Finished, w.Workflow.Deadline, w.Workflow.GC, w.Workflow.Offloaded = moment(), sometimes(4), gc(), oneIn(5)
			w.Workflow.Shutdown = pick(r, "", "", wfv1.ShutdownStrategyStop, wfv1.ShutdownStrategyTerminate)
			w.Workflow.StatusWritten = moment()
			if !w.Workflow.Offloaded && oneIn(8) {
				w.Workflow.Restarting = []types.UID{pick[types.UID](r, "pod", "earlier")}
			} else if !w.Workflow.Offloaded && oneIn(2) {
				w.Workflow.Nodes = map[string]argo.Node{"node": {Ended: true, Succeeded: oneIn(2), Saved: !oneIn(3)}}
			}
		}
	}
	w.Setup = Setup{
		Policy: settings.Policy{
			Stop: pick(r, settings.Enforce, settings.Enforce, settings.Enforce, settings.Observe, settings.Off), GC: pick(r, settings.Enforce, settings.Enforce, settings.Enforce, settings.Observe, settings.Off), KubeletStop: !oneIn(4),
			WaitTimeout: duration(), RetainSucceeded: duration(), RetainFailed: duration(), ForceDeleteLostAfter: duration(),
		},
		Doubt: pick(r, "", "", "", "no ConfigMap"), Argo: argo.Settings{DeleteGrace: duration()},
	}
	if oneIn(4) {
		w.demanded, w.Demand = true, Demand{StopWorking: oneIn(3), Containers: pick(r, nil, nil, []string{pick(r, pod.Containers...).Name}), Delete: oneIn(3)}
	}

	w.NamespaceRead, w.NamespaceDenied = pick(r, stopEpoch, stopEpoch, stopEpoch, sometimes(2)), oneIn(10)
	if oneIn(12) {
		pod.Labels["kueue.x-k8s.io/managed"] = "true"
	}
	if oneIn(12) {
		w.Unpatchable = sets.New[types.UID]("ours")
	}
	if c := &pod.Containers[r.IntN(len(pod.Containers))]; oneIn(12) {
		c.OwnPolicy, w.RulesRead, w.Ruled = true, !oneIn(4), pick(r, nil, []string{c.Name})
	}
	if pod.Phase == corev1.PodPending && !oneIn(4) {
		drawStaleStatus(r, &w, moment)
	}
	drawSidecars(r, &w, moment)
	return w.underItsDemand()
}

// underItsDemand comes after any change to the operator's settings, as it does in a command.
func (w world) underItsDemand() world {
	if w.demanded {
		w.Setup = w.ForDemand(w.Demand)
	}
	return w
}

// drawSidecars adds the claims, the sidecars that no recipe names, and what ephemeral containers have done.
func drawSidecars(r *rand.Rand, w *world, moment func() time.Time) {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	w.Claims, w.Unclaiming, w.Kinds = oneIn(2), oneIn(12), sidecar.Kinds{}
	w.UnknownSidecarWait = pick(r, nil, ptr.To(10*time.Second), ptr.To(time.Hour), ptr.To(time.Hour))
	w.Pod.SharesProcesses, w.Pod.Uploads = oneIn(10), oneIn(2)
	w.Claiming = Claiming{Sent: pick(r, time.Time{}, moment()), Failures: pick(r, 0, 0, 0, 9), GaveBack: oneIn(6)}
	for i := range w.Pod.Containers {
		c := &w.Pod.Containers[i]
		c.Claim = pick(r, sidecar.Unclaimed, sidecar.Unclaimed, sidecar.Claimed, sidecar.ClaimedLate)
		if c.Injected() && !c.Traits.Known {
			c.Stranger = &argo.Stranger{Listens: oneIn(2)}
			w.Kinds[w.Pod.KindOf(*c)] = sidecar.Habits{NoShell: oneIn(3), Finishes: oneIn(4), OutlivedSeconds: pick(r, 0, 0, 10, 600)}
		}
		if record := c.Stop; record != nil && record.Undeliverable != "" {
			if record.NoShell = record.Permanent && !oneIn(4); oneIn(3) {
				record.Ephemeral, record.EphemeralFault = moment(), pick(r, "", "forbidden")
			}
		}
	}
	w.Claiming.Uploader = pick(r, UploaderUnasked, UploaderRuns, UploaderGone, UploaderUnreachable)
	if w.Workflow != nil && w.Workflow.Shutdown.Enabled() {
		w.Workflow.ShutdownSet = moment()
	}
}

// drawStaleStatus lets the step run behind its status, and has the kubelet say only what was true when it spoke.
func drawStaleStatus(r *rand.Rand, w *world, moment func() time.Time) {
	pod := w.Pod
	pod.Host, pod.Initialized, pod.DeleteBy, pod.Containers[0].State = "host", r.IntN(2) == 0, time.Time{}, argo.NotStarted
	if w.Begun = pick(r, time.Time{}, moment()); len(pod.Unreported()) == 0 {
		w.Begun = time.Time{}
	}
	reportsTheEnd := w.has(func(c argo.Container) bool { return isUploader(c) && c.State == argo.Exited })
	if !w.Begun.IsZero() && pod.Initialized && !reportsTheEnd {
		w.Finished = pick(r, time.Time{}, latest(w.Begun, moment()))
	}
	unstarted := func(at time.Time) bool { return w.Begun.IsZero() || at.Before(w.Begun) }
	if at := moment(); r.IntN(4) > 0 {
		w.Kubelet.Probed, w.Kubelet.Idle = at, unstarted(at) || (!w.Finished.IsZero() && !at.Before(w.Finished))
	}
	if at := moment(); unstarted(at) && r.IntN(2) == 0 {
		w.Kubelet.Failures = argo.StartFailures{"main": at, "member": at, "declared": at}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w world) own() *argo.Workflow {
	if w.Workflow == nil || (w.Pod.WorkflowUID != "" && w.Pod.WorkflowUID != w.Workflow.UID) || (w.Pod.WorkflowUID == "" && w.Workflow.Created.After(w.Pod.Created)) {
		return nil
	}
	return w.Workflow
}

func (w world) confirmed() bool { return w.WorkflowRead.After(w.Seen) }

func (w world) completed() bool { return w.own() != nil && w.own().Phase.Completed() }

func (w world) terminated() bool {
	return w.own() != nil && w.own().Shutdown == wfv1.ShutdownStrategyTerminate
}

func (w world) node() argo.Node {
	if w.own() == nil {
		return argo.Node{}
	}
	return w.own().Nodes["node"]
}

func (w world) forced() bool { return w.Demand.StopWorking }

func (w world) named() bool { return len(w.Demand.Containers) > 0 }

func (w world) has(match func(argo.Container) bool) bool {
	return slices.ContainsFunc(w.Pod.Containers, match)
}

func isUploader(c argo.Container) bool { return c.Name == "wait" || c.Name == "supervisor" }

func (w world) uploading() bool {
	return w.has(func(c argo.Container) bool { return isUploader(c) && c.State == argo.Running })
}

func (w world) mainIs(state argo.State) bool { return w.Pod.Containers[0].State == state }

func (w world) targets(d Decision) []argo.Container {
	return slices.DeleteFunc(slices.Clone(w.Pod.Containers), func(c argo.Container) bool { return !slices.Contains(d.Containers, c.Name) })
}

// decided is a world and what podsweep does in it.
type decided struct {
	world
	Decision
}

// worlds are the same in every run.
var worlds = sync.OnceValue(func() (all []decided) {
	draw := rapid.Custom(drawWorld)
	for seed := range 100_000 {
		w := draw.Example(seed)
		all = append(all, decided{w, Decide(w.Facts, w.Setup, w.Now)})
	}
	return all
})

// holds checks a property on each of the given actions, and fails if an action
// never came up: the property would then be true of it for no reason.
func holds(t *testing.T, property func(*testing.T, world, Decision), actions ...Action) {
	t.Helper()
	holdsWhere(t, func(world) bool { return true }, property, actions...)
}

func holdsWhere(t *testing.T, given func(world) bool, property func(*testing.T, world, Decision), actions ...Action) {
	t.Helper()
	reached := map[Action]int{}
	for seed, c := range worlds() {
		w, d := c.world, c.Decision
		if !slices.Contains(actions, d.Action) || !given(w) {
			continue
		}
		reached[d.Action]++
		if property(t, w, d); t.Failed() {
			t.Fatalf("seed %d: %+v\nfor %+v\nin %+v\nwith %+v and %+v", seed, d, *w.Pod, w.Workflow, w.Setup, w.Demand)
		}
	}
	for _, action := range actions {
		require.GreaterOrEqual(t, reached[action], 10, "worlds that lead to %q", action)
	}
}

// never fails if podsweep takes one of the actions in a world that fits, or if hardly any world does.
func never(t *testing.T, given func(world) bool, actions ...Action) {
	t.Helper()
	fitting := 0
	for seed, c := range worlds() {
		if given(c.world) {
			fitting++
			require.NotContains(t, actions, c.Action, "seed %d: %+v\nfor %+v\nin %+v", seed, c.Decision, *c.Pod, c.Workflow)
		}
	}
	require.GreaterOrEqual(t, fitting, 50, "worlds that fit")
}
