package owned

import (
	"regexp"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

const (
	create = "create"
	apply  = "apply"
	// unfilled stands in for a variable that podsweep cannot fill in. It is valid wherever YAML takes a word.
	unfilled = "podsweepunfilled"
	// manifestBudget bounds the text of all the manifests of one workflow. Those beyond it count as unreadable.
	manifestBudget = 32 << 20
)

var variable = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// manifestReader fills in the variables that a workflow and its nodes record, as Argo does before it reads a manifest.
type manifestReader struct {
	globals map[string]string
	room    int
}

func newManifestReader(meta *metav1.ObjectMeta, arguments parameters) *manifestReader {
	globals := arguments.values("workflow.parameters.")
	globals["workflow.name"], globals["workflow.namespace"], globals["workflow.uid"] = meta.Name, meta.Namespace, string(meta.UID)
	return &manifestReader{globals: globals, room: manifestBudget}
}

func (p parameters) values(prefix string) map[string]string {
	values := map[string]string{}
	for _, parameter := range p.Parameters {
		if parameter.Value != nil {
			values[prefix+parameter.Name] = parameter.Value.String()
		}
	}
	return values
}

// fill returns nothing once there is no more room.
func (r *manifestReader) fill(text string, inputs map[string]string) string {
	if r.room -= len(text); r.room < 0 {
		return ""
	}
	filled := variable.ReplaceAllStringFunc(text, func(tag string) string {
		name := strings.TrimSpace(tag[2 : len(tag)-2])
		value, known := inputs[name]
		if !known {
			value, known = r.globals[name]
		}
		if r.room -= len(value); !known || r.room < 0 {
			return unfilled
		}
		// A value may hold variables of its own.
		return variable.ReplaceAllLiteralString(value, unfilled)
	})
	if r.room < 0 {
		return ""
	}
	return filled
}

// read sets what the template says of a step. It returns false for one that makes no object.
func (r *manifestReader) read(step *Step, resource *wfv1.ResourceTemplate, given parameters) (makes bool) {
	inputs := given.values("inputs.parameters.")
	action := r.fill(resource.Action, inputs)
	if action != create && action != apply {
		return action == "" || strings.Contains(action, unfilled)
	}
	// A condition that cannot be read has no terms, and so rules nothing out.
	terms := func(condition string) labels.Requirements {
		if strings.Contains(condition, unfilled) {
			return nil
		}
		parsed, _ := labels.ParseToRequirements(condition)
		return parsed
	}
	success := r.fill(resource.SuccessCondition, inputs)
	step.success, step.failure = terms(success), terms(r.fill(resource.FailureCondition, inputs))
	step.Applies, step.Waits = action == apply, success != ""

	var manifest struct {
		metav1.TypeMeta
		Metadata struct {
			Namespace       string     `json:"namespace"`
			Name            string     `json:"name"`
			GenerateName    string     `json:"generateName"`
			OwnerReferences []struct{} `json:"ownerReferences"`
		} `json:"metadata"`
	}
	meta := &manifest.Metadata
	err := yaml.Unmarshal([]byte(r.fill(resource.Manifest, inputs)), &manifest)
	if err != nil || meta.Name+meta.GenerateName == "" || strings.Contains(manifest.APIVersion+manifest.Kind, unfilled) {
		return true
	}
	pattern := strings.NewReplacer(unfilled, "*").Replace
	step.Kind = schema.FromAPIVersionAndKind(manifest.APIVersion, manifest.Kind).GroupKind()
	step.Namespace, step.Name, step.GenerateName = pattern(meta.Namespace), pattern(meta.Name), pattern(meta.GenerateName)
	step.Owns = resource.SetOwnerReference || len(meta.OwnerReferences) > 0
	return true
}
