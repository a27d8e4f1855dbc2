package config

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Scope is the pods and workflows that a Config selects.
type Scope struct {
	config Config
	// selectedBy are the labels in the operator's selectors. One that looks like a key of podsweep's is no team's mistake.
	selectedBy []string
}

// NewScope returns the scope of a Config.
func NewScope(c Config) Scope {
	s := Scope{config: c}
	for _, selector := range append([]string{c.Selector, c.NamespaceSelector}, c.OtherSelectors...) {
		// One that does not parse is refused elsewhere.
		terms, _ := labels.ParseToRequirements(selector)
		for _, term := range terms {
			s.selectedBy = append(s.selectedBy, term.Key())
		}
	}
	return s
}

// Namespaces returns those to watch, sorted, where "" stands for all.
func (s Scope) Namespaces() []string {
	if len(s.config.Namespaces) == 0 {
		return []string{""}
	}
	return sets.List(sets.New(s.config.Namespaces...).Delete(s.config.ExcludeNamespaces...))
}

// ReadsNamespaces is false for a stop on demand, which needs its Namespace only before a delete, and reads it then.
func (s Scope) ReadsNamespaces() bool {
	return s.config.Policy.Demand == nil || s.config.Policy.Demand.Delete
}

// NamespaceSelector selects nothing if the Config's does not parse.
func (s Scope) NamespaceSelector() labels.Selector {
	selector, err := labels.Parse(s.config.NamespaceSelector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// ReadNamespace reduces a Namespace to its facts.
func (s Scope) ReadNamespace(namespace *corev1.Namespace) *team.Namespace {
	return team.ReadNamespace(namespace, s.NamespaceSelector(), s.selectedBy...)
}

// Pods is the source of the pods in one of the Namespaces. Serves has the last word on each.
func (s Scope) Pods(client *kube.Client, namespace string) kube.Source[*argo.Pod] {
	return kube.Pods(client, s.OfPods(namespace), s.Read)
}

// OfPods is what Pods asks the API server for.
func (s Scope) OfPods(namespace string) kube.Scope {
	selector := argo.WorkflowLabel
	if s.config.Workflow != "" {
		selector += "=" + s.config.Workflow
	}
	if s.config.Selector != "" {
		selector += "," + s.config.Selector
	}
	return kube.Scope{Namespace: namespace, Labels: selector}.Without(s.config.ExcludeNamespaces)
}

// Workflows has no label selector, so a change of labels never looks like a deletion.
func (s Scope) Workflows(client *kube.Client, namespace string) kube.Source[*kube.Workflow] {
	scope := kube.Scope{Namespace: namespace}
	if s.config.Workflow != "" {
		scope = kube.Named(namespace, s.config.Workflow)
	}
	return client.Workflows(scope.Without(s.config.ExcludeNamespaces))
}

// Read reduces a pod to its facts, under the Config's recipes.
func (s Scope) Read(pod *corev1.Pod) *argo.Pod {
	return argo.ReadPodWith(pod, s.config.Recipes, s.selectedBy...)
}

// Serves is true for a pod of Argo's that passes the Config's filter.
func (s Scope) Serves(pod *argo.Pod) bool {
	return pod.Kind != argo.Foreign && (s.config.Filter == nil || s.config.Filter(pod))
}

// Find looks up names in the Config's one namespace.
func (s Scope) Find(ctx context.Context, client *kube.Client, names []string) (pods []*argo.Pod, missing []string, err error) {
	if len(s.config.Namespaces) != 1 {
		return nil, nil, errors.New("pods can be named in one namespace only")
	}
	pods, missing, err = kube.FindPods(ctx, client, s.config.Namespaces[0], names, s.Read)
	for _, pod := range pods {
		if wanted := s.config.Workflow; wanted != "" && pod.Workflow != wanted {
			return nil, nil, fmt.Errorf("pod %s is not part of workflow %s", pod.Name, wanted)
		}
	}
	return pods, missing, err
}

// AbsentNamespaces returns the Config's namespaces that the API server says do not exist.
func (s Scope) AbsentNamespaces(ctx context.Context, client *kube.Client) (absent []string) {
	for _, name := range s.Namespaces() {
		if name == "" {
			continue
		}
		if found, _, err := kube.Namespaces(client, name, (*corev1.Namespace).GetName).List(ctx); err == nil && len(found) == 0 {
			absent = append(absent, name)
		}
	}
	return absent
}

// Absent tells a typo from a scope that has no pods: it fails if all of the Config's namespaces, or its workflow, do not exist.
func (s Scope) Absent(ctx context.Context, client *kube.Client) error {
	if absent := s.AbsentNamespaces(ctx, client); len(absent) == len(s.Namespaces()) {
		return fmt.Errorf("namespace %s not found", text.Some(absent))
	}
	if s.config.Workflow == "" {
		return nil
	}
	for _, namespace := range s.Namespaces() {
		if found, _, err := s.Workflows(client, namespace).List(ctx); err != nil || len(found) > 0 {
			return err
		}
	}
	if len(s.config.Namespaces) == 0 {
		return fmt.Errorf("workflow %s not found in any namespace", s.config.Workflow)
	}
	return fmt.Errorf("workflow %s not found in namespace %s", s.config.Workflow, text.Some(s.Namespaces()))
}

// Around returns a Config that is confined by filter, and to the pods' workflow if they have just one, which spares listing the others.
func Around(c Config, pods []*argo.Pod, filter func(*argo.Pod) bool) Config {
	c.Filter = filter
	if len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return pod.Workflow != pods[0].Workflow }) {
		c.Workflow = pods[0].Workflow
	}
	return c
}
