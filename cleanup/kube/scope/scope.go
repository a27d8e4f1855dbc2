// Package scope says which pods and workflows one run of podsweep is about, and asks the API server for them.
package scope

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Scope is the settings, as the command that runs has narrowed them.
type Scope struct {
	settings.Settings
	// Workflow, if set, confines it to the workflow of that name.
	Workflow string
	// Filter, if set, confines it to the pods for which it is true.
	Filter func(*argo.Pod) bool
	// Glance is for one look that leads to no write. Pods and workflows are then listed side by side, which takes more memory and less time.
	Glance bool
	// Demand is set when a person or a workflow step has asked for the pods.
	Demand *policy.Demand

	// OtherSelectors, Learned and Doubt are those of the running podsweep that a command goes by. The selectors select nothing here.
	OtherSelectors []string
	Learned        policy.Learned
	Doubt          string
}

// Setup is what the policy goes by, before Argo's settings and the pause are known.
func (s Scope) Setup() policy.Setup {
	setup := policy.Setup{Policy: s.Policy, Learned: s.Learned, Doubt: s.Doubt}
	if s.Demand != nil {
		return setup.ForDemand(*s.Demand)
	}
	return setup
}

// OwnState names the state ConfigMap that a sweep of this scope follows and writes. A demand has none.
func (s Scope) OwnState() types.NamespacedName {
	if s.Demand != nil {
		return types.NamespacedName{}
	}
	return s.StateName()
}

// ReadsNamespaces is false for a stop on demand, which needs its Namespace only before a delete, and reads it then.
func (s Scope) ReadsNamespaces() bool { return s.Demand == nil || s.Demand.Delete }

// ReadsArgoConfig is false when Argo's ConfigMap has nothing to add.
func (s Scope) ReadsArgoConfig() bool {
	gcGiven := !s.GC.On() || (s.Argo.DeleteDelay != nil && s.Argo.DeleteGrace != nil)
	return s.Demand == nil && (s.Argo.InstanceID == nil || !gcGiven)
}

// Pods is the source of the pods in one of the namespaces that are Watched. Serves has the last word on each.
func (s Scope) Pods(client *kube.Client, namespace string) kube.Source[*argo.Pod] {
	return kube.Pods(client, s.OfPods(namespace), s.Reader().Pod)
}

// OfPods is what Pods asks the API server for.
func (s Scope) OfPods(namespace string) kube.Query {
	selector := argo.WorkflowLabel
	if s.Workflow != "" {
		selector += "=" + s.Workflow
	}
	if s.Selector != "" {
		selector += "," + s.Selector
	}
	return kube.Query{Namespace: namespace, Labels: selector}.Without(s.ExcludeNamespaces)
}

// Workflows has no label selector, so a change of labels never looks like a deletion.
func (s Scope) Workflows(client *kube.Client, namespace string) kube.Source[*kube.Workflow] {
	query := kube.Query{Namespace: namespace}
	if s.Workflow != "" {
		query = kube.Named(namespace, s.Workflow)
	}
	return client.Workflows(query.Without(s.ExcludeNamespaces))
}

// Serves is true for a pod of Argo's that passes the scope's filter.
func (s Scope) Serves(pod *argo.Pod) bool {
	return pod.Kind != argo.Foreign && (s.Filter == nil || s.Filter(pod))
}

// Find looks up names in the scope's one namespace.
func (s Scope) Find(ctx context.Context, client *kube.Client, names []string) (pods []*argo.Pod, missing []string, err error) {
	if len(s.Namespaces) != 1 {
		return nil, nil, errors.New("pods can be named in one namespace only")
	}
	pods, missing, err = kube.FindPods(ctx, client, s.Namespaces[0], names, s.Reader().Pod)
	for _, pod := range pods {
		if wanted := s.Workflow; wanted != "" && pod.Workflow != wanted {
			return nil, nil, fmt.Errorf("pod %s is not part of workflow %s", pod.Name, wanted)
		}
	}
	return pods, missing, err
}

// AbsentNamespaces returns the scope's namespaces that the API server says do not exist.
func (s Scope) AbsentNamespaces(ctx context.Context, client *kube.Client) (absent []string) {
	for _, name := range s.Watched() {
		if name == "" {
			continue
		}
		if found, _, err := kube.Namespaces(client, name, (*corev1.Namespace).GetName).List(ctx); err == nil && len(found) == 0 {
			absent = append(absent, name)
		}
	}
	return absent
}

// Absent tells a typo from a scope that has no pods: it fails if all of the scope's namespaces, or its workflow, do not exist.
func (s Scope) Absent(ctx context.Context, client *kube.Client) error {
	if absent := s.AbsentNamespaces(ctx, client); len(absent) == len(s.Watched()) {
		return fmt.Errorf("namespace %s not found", text.Some(absent))
	}
	if s.Workflow == "" {
		return nil
	}
	for _, namespace := range s.Watched() {
		if found, _, err := s.Workflows(client, namespace).List(ctx); err != nil || len(found) > 0 {
			return err
		}
	}
	if len(s.Namespaces) == 0 {
		return fmt.Errorf("workflow %s not found in any namespace", s.Workflow)
	}
	return fmt.Errorf("workflow %s not found in namespace %s", s.Workflow, text.Some(s.Watched()))
}

// Around confines the scope by filter, and to the pods' workflow if they have just one, which spares listing the others.
func (s Scope) Around(pods []*argo.Pod, filter func(*argo.Pod) bool) Scope {
	s.Filter = filter
	if len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return pod.Workflow != pods[0].Workflow }) {
		s.Workflow = pods[0].Workflow
	}
	return s
}
