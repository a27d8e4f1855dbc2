package argo

import (
	"fmt"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/labels"
)

// PodGC is a workflow's rule for deleting its pods. The zero value keeps them all.
type PodGC struct {
	Strategy wfv1.PodGCStrategy
	// Selector is nil when the rule covers every pod.
	Selector labels.Selector
	// Delay is nil when the controller's setting applies.
	Delay *time.Duration
	// DelayOnPods is true when the delay is a variable, which Argo fills in
	// but leaves unfilled in the stored spec of a WorkflowTemplate. Only the pods' annotations have its value.
	DelayOnPods bool
}

// ByWorkflow reports whether the strategy waits for the workflow's end.
func (gc PodGC) ByWorkflow() bool {
	return gc.Strategy == wfv1.PodGCOnWorkflowCompletion || gc.Strategy == wfv1.PodGCOnWorkflowSuccess
}

func readPodGC(spec *wfv1.PodGC) (PodGC, error) {
	if spec == nil {
		return PodGC{}, nil
	}
	if !spec.Strategy.IsValid() {
		return PodGC{}, fmt.Errorf("podGC has the unknown strategy %q", clip(string(spec.Strategy)))
	}
	gc := PodGC{Strategy: spec.Strategy}
	if spec.LabelSelector != nil {
		selector, err := spec.GetLabelSelector()
		if err != nil {
			return PodGC{}, fmt.Errorf("podGC.labelSelector: %w", err)
		}
		gc.Selector = selector
	}
	// To Argo a delay that is negative or does not parse means none was given.
	if delay, err := spec.GetDeleteDelayDuration(); err != nil {
		gc.DelayOnPods = strings.Contains(spec.DeleteDelayDuration, "{{")
	} else if delay >= 0 {
		gc.Delay = &delay
	}
	return gc, nil
}

// annotatedPodGC reads "strategy/delay". Nothing is deleted by an annotation that does not parse.
func annotatedPodGC(annotation string) PodGC {
	strategy, delay, _ := strings.Cut(annotation, "/")
	gc, err := readPodGC(&wfv1.PodGC{Strategy: wfv1.PodGCStrategy(strategy), DeleteDelayDuration: delay})
	if err != nil || (delay != "" && gc.Delay == nil) {
		return PodGC{}
	}
	return gc
}
