package argo

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/executor"
)

// Draft is what the webhook needs of a pod that is being created.
type Draft struct {
	Kind     Kind
	Instance string
	// MayBeDaemon is true if the template says so, or is not in the pod.
	MayBeDaemon bool
	// SharesProcesses is true if its containers see each other's processes.
	SharesProcesses bool
	InitExit        InitExit
	// TeamStop is the mode of stopping that the pod asks for: "observe", "off" or empty.
	TeamStop string
	// Sidecars are the containers that are not Argo's.
	Sidecars []DraftSidecar
}

// DraftSidecar is a container that Argo did not put in the pod.
type DraftSidecar struct {
	Name    string
	Traits  sidecar.Traits
	Movable bool
	// StartsUnready is true if it has a readiness probe, and no startup probe.
	StartsUnready bool
	// HoldsStart is true if later containers would wait for its startup probe or its postStart hook.
	HoldsStart bool
}

// ReadDraft reduces a pod that has no status yet. recipes come before the built-in ones.
func ReadDraft(pod *corev1.Pod, recipes []executor.Recipe) Draft {
	kind, _ := identify(pod)
	template := readTemplate(pod)
	draft := Draft{
		Kind: kind, Instance: pod.Labels[InstanceLabel],
		MayBeDaemon:     template.daemon || template.partial,
		SharesProcesses: executor.ProcessesSharedBy(pod) != "",
	}
	if kind == StepPod {
		draft.InitExit = readInitExit(pod)
	}
	if asked := team.Read(&pod.ObjectMeta); asked != nil {
		draft.TeamStop = asked.Stop
	}
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if !isArgos(c) && !slices.ContainsFunc(draft.Sidecars, func(s DraftSidecar) bool { return s.Name == c.Name }) {
			draft.Sidecars = append(draft.Sidecars, DraftSidecar{
				Name: c.Name, Traits: sidecar.Of(pod, c, recipes), Movable: movable(c),
				StartsUnready: c.ReadinessProbe != nil && c.StartupProbe == nil, HoldsStart: c.StartupProbe != nil || hasPostStart(c),
			})
		}
	}
	return draft
}

// BlankStep returns a pod with no containers that passes for a step of the named workflow, for a dry run.
func BlankStep(workflow string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: workflow + "-", Labels: map[string]string{WorkflowLabel: workflow}, Annotations: map[string]string{nodeIDAnnotation: workflow},
		},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever},
	}
}

// movable leaves out a container with a restart policy of its own, which may come with rules that a native sidecar cannot have.
func movable(c *corev1.Container) bool { return !isArgos(c) && c.RestartPolicy == nil }

func hasPostStart(c *corev1.Container) bool {
	return c.Lifecycle != nil && c.Lifecycle.PostStart != nil
}
