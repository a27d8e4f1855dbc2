package scope

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/executor"
)

// Reader reduces objects to their facts, under a scope's recipes and selectors.
type Reader struct {
	recipes    []executor.Recipe
	namespaces labels.Selector
	// selectedBy are the labels in the operator's selectors. One that looks like a key of podsweep's is no team's mistake.
	selectedBy []string
}

// Reader returns the scope's.
func (s Scope) Reader() Reader {
	r := Reader{recipes: s.Recipes, namespaces: Selector(s.NamespaceSelector)}
	for _, selector := range append([]string{s.Selector, s.NamespaceSelector}, s.OtherSelectors...) {
		terms, _ := Selector(selector).Requirements()
		for _, term := range terms {
			r.selectedBy = append(r.selectedBy, term.Key())
		}
	}
	return r
}

// Selector parses one from the settings, which have checked it. Any other text selects nothing.
func Selector(raw string) labels.Selector {
	parsed, err := labels.Parse(raw)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// Pod reduces a pod.
func (r Reader) Pod(pod *corev1.Pod) *argo.Pod { return argo.ReadPod(pod, r.recipes, r.selectedBy...) }

// Namespace reduces a Namespace.
func (r Reader) Namespace(namespace *corev1.Namespace) *team.Namespace {
	return team.ReadNamespace(namespace, r.namespaces, r.selectedBy...)
}
