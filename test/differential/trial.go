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
)

// Periods in seconds. One late sidecar reports well within the pod's grace, and the other well after a stop would have ended it.
const (
	usualGrace     = 3
	shellLessGrace = 10
	shellLessDelay = 5
	noKillDelay    = 12
)

// trial is one workflow under one perturbation, or none. It is run in each of the three ways.
type trial struct {
	*example
	label    string
	sidecars []sidecar
	shutdown wfv1.ShutdownStrategy
	moment   moment
	// undisturbed is the outcome under Argo alone with no perturbation, if this trial should come to the same.
	undisturbed *outcome
}

// moment is when a node's pod is Pending, or its command has started. The pod is held there until the shutdown.
type moment struct {
	node  string
	phase corev1.PodPhase
}

func (t trial) String() string {
	if t.shutdown == "" {
		return fmt.Sprintf("%s (%s)", t.id, t.label)
	}
	return fmt.Sprintf("%s (%s while %s is %s)", t.id, t.label, t.moment.node, t.moment.phase)
}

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
		{example: e, label: "stop", sidecars: []sidecar{polite}, shutdown: wfv1.ShutdownStrategyStop, moment: seeded()},
		{example: e, label: "terminate", sidecars: []sidecar{polite}, shutdown: wfv1.ShutdownStrategyTerminate, moment: seeded()},
		{example: e, label: "deaf and shell-less", sidecars: []sidecar{deaf, shellLess}, undisturbed: undisturbed},
		{example: e, label: string(late), sidecars: []sidecar{late}},
	}
	// A stop spares exit handlers and nothing else, which is too fine a point to leave to the seed.
	if handlers := slices.DeleteFunc(nodes, func(name string) bool { return !steps[name] }); len(handlers) > 0 {
		trials = append(trials, trial{example: e, label: "stop", shutdown: wfv1.ShutdownStrategyStop, moment: moment{handlers[0], corev1.PodPending}})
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
	if slices.Contains(t.sidecars, lateShellLess) {
		pod.TerminationGracePeriodSeconds = ptr.To[int64](shellLessGrace)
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
	return w, err
}

func (kind sidecar) container() corev1.Container {
	c := corev1.Container{Name: string(kind), Image: cluster.BusyboxImage, Command: []string{"/sidecar"}}
	collect := func(delay int) {
		field := func(name, path string) corev1.EnvVar {
			return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
		}
		c.Env = []corev1.EnvVar{field("NAMESPACE", "metadata.namespace"), field("NODE", "metadata.annotations['"+common.AnnotationKeyNodeID+"']")}
		url := func(point string) string {
			return "http://" + ledgerAddress + "/" + point + "/$(NAMESPACE)/$(NODE)/" + c.Name
		}
		c.Args = []string{"-await", url("ended"), "-report", url("report"), "-report-after", fmt.Sprintf("%ds", delay)}
	}
	switch kind {
	case polite:
	case deaf:
		c.Args = []string{"-ignore-term"}
	case shellLess:
		c.Image = cluster.SidecarImage
	case lateShellLess:
		c.Image = cluster.SidecarImage
		collect(shellLessDelay)
	case lateNoKill:
		collect(noKillDelay)
	}
	return c
}
