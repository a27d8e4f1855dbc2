package webhook

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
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

// noting only notes the natives.
func noting(pod *corev1.Pod, natives []string) (p patch) {
	p.note(pod, sidecar.WouldMoveKey, natives)
	return p
}

// moving takes the natives from the containers and puts them at the end of the init containers, in their order.
func moving(pod *corev1.Pod, natives []string) (p patch) {
	const inits = "/spec/initContainers"
	if len(pod.Spec.InitContainers) == 0 {
		p.add(inits, "[]")
	}
	left := make([]string, len(pod.Spec.Containers))
	for i := range left {
		left[i] = pod.Spec.Containers[i].Name
	}
	for _, native := range natives {
		i := slices.Index(left, native)
		left = slices.Delete(left, i, i+1)
		from := fmt.Sprint("/spec/containers/", i)
		p.addText(from+"/restartPolicy", string(corev1.ContainerRestartPolicyAlways))
		p = append(p, operation{Op: "move", From: from, Path: inits + "/-"})
	}
	p.note(pod, sidecar.MovedKey, natives)
	return p
}

func (p *patch) add(path, value string) {
	*p = append(*p, operation{Op: "add", Path: path, Value: json.RawMessage(value)})
}

func (p *patch) addText(path, text string) {
	quoted, _ := json.Marshal(text) // Any string can be encoded.
	p.add(path, string(quoted))
}

func (p *patch) note(pod *corev1.Pod, key string, names []string) {
	const annotations = "/metadata/annotations"
	if len(pod.Annotations) == 0 {
		p.add(annotations, "{}")
	}
	p.addText(annotations+"/"+strings.ReplaceAll(key, "/", "~1"), strings.Join(names, ","))
}
