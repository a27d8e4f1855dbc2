package webhook

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/internal/sidecar"
)

// operation is one step of a JSON patch. A container is moved by its place and never
// written out, so it keeps the fields that podsweep's types do not know.
type operation struct {
	Op    string          `json:"op"`
	From  string          `json:"from,omitempty"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

type patch []operation

// list follows the names in one of the pod's lists as the patch changes it.
type list struct {
	path  string
	names []string
}

func (l *list) at(i int) string { return fmt.Sprint(l.path, "/", i) }

func listOf[T any](path string, items []T, name func(T) string) *list {
	l := &list{path: path}
	for _, item := range items {
		l.names = append(l.names, name(item))
	}
	return l
}

// noting only notes the natives.
func noting(pod *corev1.Pod, natives []string) (p patch) {
	p.note(pod, sidecar.WouldMoveKey, natives)
	return p
}

// moving puts the natives at the end of the init containers, in their order. It is empty for a pod that is like that already.
func moving(pod *corev1.Pod, natives []string) (p patch) {
	name := func(c corev1.Container) string { return c.Name }
	inits, containers := listOf("/spec/initContainers", pod.Spec.InitContainers, name), listOf("/spec/containers", pod.Spec.Containers, name)
	if all := slices.Concat(inits.names, containers.names); sets.New(all...).Len() < len(all) {
		// An injector that is called again, and misses its sidecar among the containers, injects it again.
		// Any other clash of names is not podsweep's doing, and is for the API server to refuse.
		if !sets.New(containers.names...).Intersection(sets.New(inits.names...)).HasAny(sidecar.Listed(pod, sidecar.MovedKey)...) {
			return nil
		}
		for i, c := range pod.Spec.Containers {
			p.dropRepeats(listOf(containers.at(i)+"/volumeMounts", c.VolumeMounts, func(m corev1.VolumeMount) string { return m.MountPath }))
		}
		p.dropRepeats(inits, containers)
		p.dropRepeats(listOf("/spec/volumes", pod.Spec.Volumes, func(v corev1.Volume) string { return v.Name }))
	}
	if len(inits.names) == 0 {
		p.add(inits.path, "[]")
	}
	if !slices.Equal(inits.names[max(len(inits.names)-len(natives), 0):], natives) {
		for _, native := range natives {
			p.moveToEnd(native, inits, containers)
		}
	}
	for _, native := range natives {
		// This also gives the policy back to one that another webhook has stripped since the last call.
		was := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == native })
		if was < 0 || ptr.Deref(pod.Spec.InitContainers[was].RestartPolicy, "") != corev1.ContainerRestartPolicyAlways {
			p.add(inits.at(slices.Index(inits.names, native))+"/restartPolicy", `"Always"`)
		}
	}
	p.note(pod, sidecar.MovedKey, natives)
	return p
}

func (p *patch) add(path, value string) {
	*p = append(*p, operation{Op: "add", Path: path, Value: json.RawMessage(value)})
}

func (p *patch) moveToEnd(name string, inits, containers *list) {
	from := containers
	if slices.Contains(inits.names, name) {
		from = inits
	}
	i := slices.Index(from.names, name)
	*p = append(*p, operation{Op: "move", From: from.at(i), Path: inits.path + "/-"})
	from.names = slices.Delete(from.names, i, i+1)
	inits.names = append(inits.names, name)
}

// dropRepeats keeps the first of each name in lists that share their names.
func (p *patch) dropRepeats(lists ...*list) {
	seen := sets.New[string]()
	for _, l := range lists {
		var kept []string
		for _, name := range l.names {
			if seen.Has(name) {
				*p = append(*p, operation{Op: "remove", Path: l.at(len(kept))})
			} else {
				kept = append(kept, name)
			}
			seen.Insert(name)
		}
		l.names = kept
	}
}

func (p *patch) note(pod *corev1.Pod, key string, names []string) {
	const annotations = "/metadata/annotations"
	value := strings.Join(names, ",")
	if pod.Annotations[key] == value {
		return
	}
	if len(pod.Annotations) == 0 {
		p.add(annotations, "{}")
	}
	quoted, _ := json.Marshal(value) // Any string can be encoded.
	p.add(annotations+"/"+strings.ReplaceAll(key, "/", "~1"), string(quoted))
}
