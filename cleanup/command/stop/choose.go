package stop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// ErrStillWorking is the refusal of a stop that would cost a step its work.
var ErrStillWorking = errors.New("nothing was stopped")

// choose returns the pods that a stop is about, or why none may be touched.
func choose(ctx context.Context, client *kube.Client, sc scope.Scope, names []string) ([]*argo.Pod, error) {
	pods, err := find(ctx, client, sc, names)
	if err != nil {
		return nil, err
	}
	demand := sc.Demand
	for _, name := range demand.Containers {
		lacks := func(pod *argo.Pod) bool { return !slices.Contains(argo.ContainerNames(pod.Containers), name) }
		if i := slices.IndexFunc(pods, lacks); i >= 0 && len(names) > 0 {
			return nil, fmt.Errorf("pod %s has no container %q that podsweep can stop: it has %s",
				pods[i].Name, name, strings.Join(argo.ContainerNames(pods[i].Containers), ", "))
		}
		if !slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return !lacks(pod) }) {
			return nil, fmt.Errorf("no pod %s has a container %q", chosenBy(sc), name)
		}
	}
	pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return len(demand.Covers(pod)) == 0 })
	if demand.StopWorking {
		return pods, nil
	}
	return pods, refuseWorking(ctx, client, sc.Setup(), pods)
}

func find(ctx context.Context, client *kube.Client, sc scope.Scope, names []string) ([]*argo.Pod, error) {
	if len(names) > 0 {
		pods, missing, err := sc.Find(ctx, client, names)
		if err == nil && len(missing) > 0 {
			err = fmt.Errorf("namespace %s has no pod %s", sc.Namespaces[0], text.Some(missing))
		}
		for _, pod := range pods {
			if why := policy.Unstoppable(pod); why != "" {
				return nil, fmt.Errorf("pod %s %s", pod.Name, why)
			}
		}
		return pods, err
	}

	if sc.Workflow+sc.Selector == "" || len(sc.Namespaces) != 1 {
		return nil, errors.New("a stop needs pods, a workflow or a selector, in one namespace")
	}
	pods, _, err := sc.Pods(client, sc.Namespaces[0]).List(ctx)
	pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return policy.Unstoppable(pod) != "" })
	if err == nil && len(pods) == 0 {
		err = fmt.Errorf("namespace %s has no pods %s", sc.Namespaces[0], chosenBy(sc))
	}
	return pods, err
}

// chosenBy completes "pods".
func chosenBy(sc scope.Scope) string {
	switch {
	case sc.Selector == "":
		return "of workflow " + sc.Workflow
	case sc.Workflow == "":
		return "made by Argo with the labels " + sc.Selector
	}
	return "of workflow " + sc.Workflow + " with the labels " + sc.Selector
}

// liveFacts reads each workflow once.
func liveFacts(ctx context.Context, client *kube.Client, pods []*argo.Pod) (facts []policy.Facts, err error) {
	seen := time.Now()
	workflows := map[types.NamespacedName]*argo.Workflow{}
	for _, pod := range pods {
		name := store.WorkflowOf(pod)
		if _, read := workflows[name]; !read {
			workflow, err := client.GetWorkflow(ctx, name.Namespace, name.Name)
			if err != nil {
				return nil, err
			}
			workflows[name] = workflow
		}
		f := policy.Facts{Pod: pod, Seen: seen, Workflow: workflows[name], WorkflowRead: time.Now(), RulesRead: true}
		if pod.MayHaveRules() {
			if f.Ruled, err = client.ContainersWithRules(ctx, kube.RefOfFacts(pod)); err != nil {
				return nil, err
			}
		}
		facts = append(facts, f)
	}
	return facts, nil
}

func refuseWorking(ctx context.Context, client *kube.Client, setup policy.Setup, pods []*argo.Pod) error {
	facts, err := liveFacts(ctx, client, pods)
	if err != nil {
		return err
	}
	var working []string
	for _, f := range facts {
		if why := policy.StillWorking(f, setup, time.Now()); why != "" {
			working = append(working, f.Pod.Name+" "+why)
		}
	}
	if len(working) > 0 {
		return fmt.Errorf("%w: pod %s", ErrStillWorking, text.Some(working))
	}
	return nil
}
