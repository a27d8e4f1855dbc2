package plugin

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	executorplugins "github.com/argoproj/argo-workflows/v3/pkg/plugins/executor"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	kjson "sigs.k8s.io/json"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	// pluginName is the key under a template's plugin field.
	pluginName = "podsweep"

	defaultTimeout = 5 * time.Minute
	// shortestTimeout leaves time to look at the pods once.
	shortestTimeout = 5 * time.Second
	longestTimeout  = time.Hour
)

type action string

const (
	stopAction   action = "stop"
	deleteAction action = "delete"
)

var errNotOurs = errors.New("the template is for another plugin")

// request is what one step asks for.
type request struct {
	// key is equal for calls that cannot be told apart.
	key      [sha256.Size]byte
	workflow executorplugins.ObjectMeta
	template string
	likeness likeness
	// peers is set once the step has begun.
	peers *peers

	action   action
	selector labels.Selector
	phases   []corev1.PodPhase
	timeout  time.Duration
}

// stepDocument is what a template says under plugin.podsweep.
type stepDocument struct {
	Action   action            `json:"action"`
	Selector *string           `json:"selector"`
	Phases   []corev1.PodPhase `json:"phases"`
	Timeout  *string           `json:"timeout"`
}

func parseRequest(args executorplugins.ExecuteTemplateArgs) (request, error) {
	var plugins map[string]json.RawMessage
	if args.Template == nil || args.Template.Plugin == nil || json.Unmarshal(args.Template.Plugin.Value, &plugins) != nil || plugins[pluginName] == nil {
		return request{}, errNotOurs
	}
	r, err := parseStep(plugins[pluginName])
	if err != nil {
		return request{}, err
	}
	if err := checkWorkflow(args.Workflow); err != nil {
		return request{}, err
	}
	whole, err := json.Marshal(args)
	if err != nil {
		return request{}, fmt.Errorf("encode the template: %w", err)
	}
	r.key, r.workflow, r.template = sha256.Sum256(whole), args.Workflow.ObjectMeta, args.Template.Name
	r.likeness = likenessOf(r.workflow.UID, r.template, args.Template.Inputs)
	return r, nil
}

// checkWorkflow guards the scope: no namespace would mean all of them, no UID
// would match orphaned pods, and the name becomes part of a label selector.
func checkWorkflow(workflow *executorplugins.Workflow) error {
	if workflow == nil {
		return errors.New("the request names no workflow")
	}
	switch meta := workflow.ObjectMeta; {
	case len(validation.IsDNS1123Label(meta.Namespace)) > 0:
		return fmt.Errorf("the workflow's namespace %.80q is not valid", meta.Namespace)
	case meta.Name == "" || len(validation.IsValidLabelValue(meta.Name)) > 0:
		return fmt.Errorf("the workflow's name %.80q is not valid", meta.Name)
	case meta.UID == "":
		return errors.New("the request lacks the workflow's UID")
	}
	return nil
}

func parseStep(data json.RawMessage) (request, error) {
	const fields = "the fields are action, selector, timeout (strings) and phases (a list)"
	var document stepDocument
	faults, err := kjson.UnmarshalStrict(data, &document)
	if err == nil && len(faults) > 0 {
		err = faults[0]
	}
	if err != nil {
		return request{}, fmt.Errorf("%w: %s", err, fields)
	}

	r := request{action: document.Action, selector: labels.Everything(), phases: document.Phases, timeout: defaultTimeout}
	switch r.action {
	case stopAction, deleteAction:
	case "":
		return request{}, errors.New("action is missing: want stop or delete")
	default:
		return request{}, fmt.Errorf("unknown action %.80q: want stop or delete", r.action)
	}
	// A parameter that comes out empty must not widen a delete to every pod.
	if text := document.Selector; text != nil {
		if strings.TrimSpace(*text) == "" {
			return request{}, errors.New("selector is empty: leave it out to choose every pod")
		}
		if r.selector, err = labels.Parse(*text); err != nil {
			return request{}, fmt.Errorf("selector %.80q is not a label selector such as tier=scratch: %w", *text, err)
		}
	}
	if r.phases != nil && len(r.phases) == 0 {
		return request{}, errors.New("phases is empty: leave it out to choose every phase")
	}
	for _, phase := range r.phases {
		if !slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed}, phase) {
			return request{}, fmt.Errorf("unknown pod phase %.80q in phases: want Pending, Running, Succeeded or Failed", phase)
		}
	}
	if given := document.Timeout; given != nil {
		if r.timeout, err = text.ParseDuration(*given); err != nil || r.timeout < shortestTimeout || r.timeout > longestTimeout {
			return request{}, fmt.Errorf("timeout %.80q is not a duration from %s to %s", *given, shortestTimeout, longestTimeout)
		}
	}
	return r, nil
}

// chooses leaves out the agent's own pod, and those of an earlier workflow of the same name.
func (r request) chooses(pod *argo.Pod) bool {
	return pod.Kind == argo.StepPod && pod.WorkflowUID == types.UID(r.workflow.UID) &&
		r.selector.Matches(pod.Labels) && (r.phases == nil || slices.Contains(r.phases, pod.Phase))
}
