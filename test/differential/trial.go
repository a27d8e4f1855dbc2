package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/test/cluster"
)

// sidecar is a kind of injected sidecar, and the name of its container.
type sidecar string

const (
	polite    sidecar = "polite"
	deaf      sidecar = "deaf"
	shellLess sidecar = "shell-less"
	// Argo's signal reaches neither of the late ones.
	lateShellLess sidecar = "late-shell-less"
	lateNoKill    sidecar = "late-no-kill"
	// lagging is polite, and has a postStart hook. Until that ends, the kubelet writes no status.
	lagging sidecar = "lagging"
)

// Periods in seconds. The late sidecars report after the pod's grace: one within podsweep's wait for it, and the other well after a stop would have ended it.
const (
	usualGrace     = 3
	shellLessWait  = 15
	shellLessDelay = 5
	noKillDelay    = 12
)

// ending is a JSON patch of the workflow, with which the test ends its nodes at the trial's moment.
type ending string

const (
	stop      ending = `[{"op": "add", "path": "/spec/shutdown", "value": "Stop"}]`
	terminate ending = `[{"op": "add", "path": "/spec/shutdown", "value": "Terminate"}]`
	// A timeout that is there from the start would run out at no fixed point of the pod's progress.
	timeout ending = `[{"op": "add", "path": "/spec/templates/0/timeout", "value": "1s"}]`
)

const (
	kindUndisturbed = "undisturbed"
	// A step of this kind is held once it has set its trap, and not as its command starts.
	kindCleanUp = "stop of a step that fails on a second TERM"
)

// trial is one workflow under one perturbation, or none. A round runs it once in each way.
type trial struct {
	*example
	// kind names the perturbation. Harms are also counted over all the trials of a kind.
	kind     string
	sidecars []sidecar
	ending   ending
	moment   moment
	deleter  deleter
	// extraRounds are played even if no round shows a harm.
	extraRounds int
	// undisturbed is the outcome under Argo alone with no perturbation, if this trial should come to the same.
	undisturbed *outcome
}

// moment is when a node's pod is Pending, or its command has started. The pod is held there until the shutdown.
type moment struct {
	node  string
	phase corev1.PodPhase
}

func (t trial) String() string {
	if t.moment == (moment{}) {
		return fmt.Sprintf("%s (%s)", t.id, t.kind)
	}
	return fmt.Sprintf("%s (%s while %s is %s)", t.id, t.kind, t.moment.node, t.moment.phase)
}

// atRealPace is true for the trials whose races depend on how long Argo takes to look at a workflow again.
func (t trial) atRealPace() bool { return t.ending != "" || t.deleter != "" }

func (t trial) lags() bool { return slices.Contains(t.sidecars, lagging) }

func (t trial) isLate() bool {
	return slices.Contains(t.sidecars, lateShellLess) || slices.Contains(t.sidecars, lateNoKill)
}

// perturb makes a workflow's other trials. steps has the nodes that had pods under Argo alone, and is true for exit handlers.
func perturb(e *example, undisturbed *outcome, steps map[string]bool, random *rand.Rand) []trial {
	nodes := slices.Sorted(maps.Keys(steps))
	seeded := func() moment {
		return moment{pick(random, nodes...), pick(random, corev1.PodPending, corev1.PodRunning)}
	}
	late := pick(random, lateShellLess, lateNoKill)
	trials := []trial{
		{example: e, kind: "stop", sidecars: []sidecar{polite}, ending: stop, moment: seeded()},
		{example: e, kind: "terminate", sidecars: []sidecar{polite}, ending: terminate, moment: seeded()},
		{example: e, kind: "deaf and shell-less", sidecars: []sidecar{deaf, shellLess}, undisturbed: undisturbed},
		{example: e, kind: string(late), sidecars: []sidecar{late}},
	}
	// A stop spares exit handlers and nothing else, which is too fine a point to leave to the seed.
	if handlers := slices.DeleteFunc(nodes, func(name string) bool { return !steps[name] }); len(handlers) > 0 {
		trials = append(trials, trial{example: e, kind: "stop before an exit handler", ending: stop, moment: moment{handlers[0], corev1.PodPending}})
	}
	return trials
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// workflow is what to submit.
func (t trial) workflow(name string) (*wfv1.Workflow, error) {
	w := &wfv1.Workflow{Spec: withStandIns(&t.spec)}
	w.Name = name
	pod := corev1.PodSpec{TerminationGracePeriodSeconds: ptr.To[int64](usualGrace)}
	// A network of its own is a large part of a pod's cost, and only a pod that may listen needs one.
	pod.HostNetwork = !slices.ContainsFunc(t.templates, func(t *wfv1.Template) bool { return t.IsDaemon() || len(t.Sidecars) > 0 })
	if err := yaml.Unmarshal([]byte(w.Spec.PodSpecPatch), &pod); err != nil {
		return nil, err
	}
	// A null would delete the pod's containers.
	patch, err := json.Marshal(struct {
		corev1.PodSpec
		Containers []corev1.Container `json:"containers,omitempty"`
	}{pod, pod.Containers})
	if err != nil {
		return nil, err
	}
	w.Spec.PodSpecPatch = string(patch)
	if len(t.sidecars) == 0 {
		return w, nil
	}

	var injected []corev1.Container
	for _, kind := range t.sidecars {
		injected = append(injected, kind.container())
	}
	text, err := json.Marshal(injected)
	annotations := map[string]string{
		cluster.InjectAnnotation: string(text),
		// This counts only with the webhook. The last one's kill command keeps it where it is.
		"podsweep/native": fmt.Sprint([]sidecar{polite, deaf, shellLess, lateNoKill}),
	}
	if slices.Contains(t.sidecars, lateNoKill) {
		annotations[common.AnnotationKeyKillCmd(string(lateNoKill))] = `["true"]`
	}
	if w.Spec.PodMetadata == nil {
		w.Spec.PodMetadata = &wfv1.Metadata{}
	}
	maps.Copy(annotations, w.Spec.PodMetadata.Annotations)
	w.Spec.PodMetadata.Annotations = annotations
	if t.deleter != "" {
		w.Spec.PodMetadata.Labels = t.deleter.labels()
	}
	return w, err
}

func (kind sidecar) container() corev1.Container {
	c := corev1.Container{Name: string(kind), Image: cluster.BusyboxImage, Command: []string{"/sidecar"}}
	field := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	whoAmI := []corev1.EnvVar{field("NAMESPACE", "metadata.namespace"), field("NODE", "metadata.annotations['"+common.AnnotationKeyNodeID+"']")}
	collect := func(delay int) {
		url := func(point string) string {
			return "http://" + ledgerAddress + "/" + point + "/$(NAMESPACE)/$(NODE)/" + c.Name
		}
		c.Env, c.Args = whoAmI, []string{"-await", url("ended"), "-report", url("report"), "-report-after", fmt.Sprintf("%ds", delay)}
	}
	switch kind {
	case polite:
	case deaf:
		c.Args = []string{"-ignore-term"}
	case shellLess:
		// With a probe, as proxies have, only the first of its kind is waited for. A port would be the node's, in a pod with no network of its own.
		c.Image, c.LivenessProbe = cluster.SidecarImage, &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/sidecar"}}}, InitialDelaySeconds: 3600,
		}
	case lateShellLess:
		c.Image = cluster.SidecarImage
		collect(shellLessDelay)
	case lateNoKill:
		collect(noKillDelay)
	case lagging:
		hook := []string{"sh", "-c", "wget -q -O - http://" + ledgerAddress + "/hook/$NAMESPACE/$NODE/" + c.Name}
		c.Env, c.Lifecycle = whoAmI, &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: hook}}}
	}
	return c
}
