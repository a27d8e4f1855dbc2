package argo

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// This file knows how Argo lays out a step's pod. Two layouts can run side by side:
//
//	                  uploader    the template is on
//	3.5 to 4.1        wait        init
//	4.1, init-less    supervisor  supervisor, or else main
//
// In both, a data step has no uploader, and a resource step has one only to archive its logs.

const (
	emissary   = "emissary"
	supervisor = "supervisor"
)

// knownSubcommands are those of argoexec that a container of Argo 3.5 to 4.1 starts with.
var knownSubcommands = []string{
	emissary, supervisor, "wait", "init", "resource", "data", "agent", "artifact", "artifact-plugin-init", "artifact-plugin-sidecar",
}

// subcommand is empty unless the container runs argoexec.
func subcommand(c *corev1.Container) string {
	switch {
	case len(c.Command) == 0 || path.Base(c.Command[0]) != "argoexec":
		return ""
	case len(c.Command) > 1:
		return c.Command[1]
	case len(c.Args) > 0:
		return c.Args[0]
	}
	return ""
}

func isUploader(c *corev1.Container) bool {
	return c.Name == waitName || subcommand(c) == supervisor
}

// isArgos is true for a container that runs argoexec, or that has the place of one.
func isArgos(c *corev1.Container) bool {
	return subcommand(c) != "" || c.Name == mainName || c.Name == waitName
}

// NeedsNoShell reports whether Argo signals the container by the argoexec on a volume that it mounts.
func NeedsNoShell(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.Name == container && slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == executorPath })
	})
}

// InitExit says what Argo makes of an init container that exits with an error, as a native sidecar may.
type InitExit uint8

// The answers. A pod gives none if its executor's image has no version.
const (
	InitExitUnknown InitExit = iota
	// InitExitFails the step, up to Argo 3.6.10.
	InitExitFails
	InitExitIgnored
)

var (
	versionTag   = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)[^/]*$`)
	lastToFailIt = version.MustParseGeneric("3.6.10")
)

func readInitExit(pod *corev1.Pod) InitExit {
	i := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == initName })
	if i < 0 {
		return InitExitIgnored
	}
	// Only up to 3.5 is the template on every container as well.
	if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == templateVariable })
	}) {
		return InitExitFails
	}
	tag := versionTag.FindStringSubmatch(pod.Spec.InitContainers[i].Image)
	if tag == nil {
		return InitExitUnknown
	}
	switch release, err := version.ParseGeneric(tag[1]); {
	case err != nil || release.Major() < 3:
		return InitExitUnknown
	case release.GreaterThan(lastToFailIt):
		return InitExitIgnored
	}
	return InitExitFails
}

// unknownContainer names a running container, native sidecars included, whose part in the step podsweep cannot tell.
func unknownContainer(pod *corev1.Pod) string {
	for _, specs := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range specs {
			c := &specs[i]
			if word := subcommand(c); word != "" && !slices.Contains(knownSubcommands, word) && statusOf(pod, c.Name).State.Running != nil {
				return c.Name
			}
		}
	}
	return ""
}

// template is what podsweep needs of the template that a pod runs.
type template struct {
	mains []string
	// partial is true when there may be more mains, as the template is too large to be kept in the pod.
	partial bool
	daemon  bool
	uploads bool
	// awaitsChild is true for a resource step that makes a Workflow, and waits for it to meet a condition.
	awaitsChild bool
}

// childManifest matches the kind in a manifest, as YAML or as JSON, that is itself a string in JSON.
var childManifest = regexp.MustCompile(`\bkind(\\")?: *(\\"|')?Workflow\b`)

func readTemplate(pod *corev1.Pod) template {
	plain := template{mains: []string{mainName}}
	unread := template{mains: plain.mains, uploads: true}
	// A container set always has an uploader.
	unread.partial = slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return isUploader(&c) })

	text := templateText(pod)
	if !strings.HasPrefix(text, "{") {
		return unread
	}
	plain.uploads = strings.Contains(text, `"archiveLocation"`) || strings.Contains(text, `"artifacts"`)
	plain.awaitsChild = strings.Contains(text, `"successCondition"`) && childManifest.MatchString(text)
	// Templates reach 128 KiB and this runs on every pod event, so parse only the few that need it.
	if !strings.Contains(text, `"containerSet"`) && !strings.Contains(text, `"daemon"`) {
		return plain
	}
	var document struct {
		Daemon       bool `json:"daemon"`
		ContainerSet *struct {
			Containers []struct {
				Name string `json:"name"`
			} `json:"containers"`
		} `json:"containerSet"`
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		return unread
	}
	if document.ContainerSet == nil {
		return template{mains: plain.mains, daemon: document.Daemon, uploads: plain.uploads}
	}
	set := template{daemon: document.Daemon, uploads: plain.uploads}
	for _, c := range document.ContainerSet.Containers {
		set.mains = append(set.mains, c.Name)
	}
	return set
}

func templateText(pod *corev1.Pod) string {
	for _, specs := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range specs {
			c := &specs[i]
			if c.Name != initName && c.Name != mainName && !isUploader(c) {
				continue
			}
			for _, env := range c.Env {
				if env.Name == templateVariable {
					return env.Value
				}
			}
		}
	}
	return ""
}
