package differential

import (
	"slices"
	"strconv"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// feature is a part of Argo that pod cleanup could break. Every workflow that has one is run if it can be.
type feature string

const (
	hooks         feature = "hooks"
	exitHandlers  feature = "exit handlers"
	taskHandlers  feature = "exit handlers between DAG tasks"
	daemons       feature = "daemons"
	retries       feature = "retries"
	containerSets feature = "container sets"
	resourceSteps feature = "resource steps"
	podGC         feature = "podGC"
)

var features = []feature{hooks, exitHandlers, taskHandlers, daemons, retries, containerSets, resourceSteps, podGC}

// survey is what can be told of a workflow without running it.
type survey struct {
	features sets.Set[feature]
	// pods is an estimate.
	pods int
	// specs and templates are those that a run can reach.
	specs     []*wfv1.WorkflowSpec
	templates []*wfv1.Template

	recursive, dangling bool
}

type surveyor struct {
	survey
	library library
	stack   []*wfv1.Template
}

func newSurvey(spec *wfv1.WorkflowSpec, templates library) survey {
	s := surveyor{survey: survey{features: sets.New[feature](), specs: []*wfv1.WorkflowSpec{spec}}, library: templates}
	home := spec
	if ref := spec.WorkflowTemplateRef; ref != nil {
		if home = templates[libraryKey{ref.Name, ref.ClusterScope}]; home == nil {
			s.dangling = true
			return s.survey
		}
		s.specs = append(s.specs, home)
	}
	entrypoint := spec.Entrypoint
	if entrypoint == "" {
		entrypoint = home.Entrypoint
	}
	s.pods = s.call(home, entrypoint, nil)
	for _, spec := range s.specs {
		s.note(podGC, spec.PodGC != nil)
		s.note(retries, spec.RetryStrategy != nil || spec.TemplateDefaults != nil && spec.TemplateDefaults.RetryStrategy != nil)
		s.pods += s.handlers(home, spec.OnExit, spec.Hooks)
	}
	return s.survey
}

func (s *surveyor) note(f feature, present bool) {
	if present {
		s.features.Insert(f)
	}
}

func (s *surveyor) handlers(home *wfv1.WorkflowSpec, onExit string, all wfv1.LifecycleHooks) (pods int) {
	s.note(hooks, len(all) > 0)
	s.note(exitHandlers, onExit != "" || all.HasExitHook())
	if onExit != "" {
		pods = s.call(home, onExit, nil)
	}
	for _, hook := range all {
		pods += s.call(home, hook.Template, hook.TemplateRef)
	}
	return pods
}

func (s *surveyor) call(home *wfv1.WorkflowSpec, name string, ref *wfv1.TemplateRef) (pods int) {
	if ref != nil {
		home, name = s.library[libraryKey{ref.Name, ref.ClusterScope}], ref.Template
	}
	if home != nil {
		for i := range home.Templates {
			if home.Templates[i].Name == name {
				return s.visit(home, &home.Templates[i])
			}
		}
	}
	s.dangling = true
	return 0
}

func (s *surveyor) visit(home *wfv1.WorkflowSpec, t *wfv1.Template) (pods int) {
	if slices.Contains(s.stack, t) {
		s.recursive = true
		return 0
	}
	s.templates, s.stack = append(s.templates, t), append(s.stack, t)
	defer func() { s.stack = s.stack[:len(s.stack)-1] }()
	s.note(daemons, t.IsDaemon())
	s.note(retries, t.RetryStrategy != nil || t.ContainerSet != nil && t.ContainerSet.RetryStrategy != nil)
	s.note(containerSets, t.ContainerSet != nil)
	s.note(resourceSteps, t.Resource != nil)
	if t.IsPodType() || t.HTTP != nil {
		pods = 1
	}
	for _, task := range tasks(t) {
		each := s.handlers(home, task.OnExit, task.Hooks)
		s.note(taskHandlers, (task.OnExit != "" || task.Hooks.HasExitHook()) && (task.Depends != "" || len(task.Dependencies) > 0))
		if task.Inline != nil {
			each += s.visit(home, task.Inline)
		} else {
			each += s.call(home, task.Template, task.TemplateRef)
		}
		pods += each * width(task)
	}
	if t.RetryStrategy != nil {
		pods *= 2
	}
	return pods
}

// tasks lists a template's tasks, or its steps in the same form.
func tasks(t *wfv1.Template) (all []wfv1.DAGTask) {
	if t.DAG != nil {
		return t.DAG.Tasks
	}
	for _, group := range t.Steps {
		for _, step := range group.Steps {
			all = append(all, wfv1.DAGTask{
				Template: step.Template, TemplateRef: step.TemplateRef, Inline: step.Inline, OnExit: step.OnExit, Hooks: step.Hooks,
				WithItems: step.WithItems, WithParam: step.WithParam, WithSequence: step.WithSequence,
			})
		}
	}
	return all
}

func width(task wfv1.DAGTask) int {
	const unknown = 4
	switch sequence := task.WithSequence; {
	case sequence != nil && sequence.Count != nil:
		if count, err := strconv.Atoi(sequence.Count.String()); err == nil {
			return count
		}
		return unknown
	case sequence != nil, task.WithParam != "":
		return unknown
	}
	return max(1, len(task.WithItems))
}
