package stop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/config"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/internal/store"
	"github.com/podsweep/podsweep/cleanup/internal/text"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// ErrStillWorking is the refusal of a stop that would cost a step its work.
var ErrStillWorking = errors.New("nothing was stopped")

// choose returns the pods that a stop is about, or why none may be touched.
func choose(ctx context.Context, client *kube.Client, cfg config.Config, names []string) ([]*argo.Pod, error) {
	pods, err := find(ctx, client, cfg, names)
	if err != nil {
		return nil, err
	}
	demand := cfg.Policy.Demand
	for _, name := range demand.Containers {
		lacks := func(pod *argo.Pod) bool { return !slices.Contains(argo.ContainerNames(pod.Containers), name) }
		if i := slices.IndexFunc(pods, lacks); i >= 0 && len(names) > 0 {
			return nil, fmt.Errorf("pod %s has no container %q that podsweep can stop: it has %s",
				pods[i].Name, name, strings.Join(argo.ContainerNames(pods[i].Containers), ", "))
		}
		if !slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return !lacks(pod) }) {
			return nil, fmt.Errorf("no pod of workflow %s has a container %q", cfg.Workflow, name)
		}
	}
	pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return len(demand.Covers(pod)) == 0 })
	if demand.StopWorking {
		return pods, nil
	}
	return pods, refuseWorking(ctx, client, cfg.Policy, pods)
}

func find(ctx context.Context, client *kube.Client, cfg config.Config, names []string) ([]*argo.Pod, error) {
	scope := config.NewScope(cfg)
	if len(names) > 0 {
		pods, missing, err := scope.Find(ctx, client, names)
		if err == nil && len(missing) > 0 {
			err = fmt.Errorf("namespace %s has no pod %s", cfg.Namespaces[0], text.Some(missing))
		}
		for _, pod := range pods {
			if why := policy.Unstoppable(pod); why != "" {
				return nil, fmt.Errorf("pod %s %s", pod.Name, why)
			}
		}
		return pods, err
	}

	if cfg.Workflow == "" || len(cfg.Namespaces) != 1 {
		return nil, errors.New("a stop needs pods or a workflow, in one namespace")
	}
	pods, _, err := scope.Pods(client, cfg.Namespaces[0]).List(ctx)
	pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return policy.Unstoppable(pod) != "" })
	if err == nil && len(pods) == 0 {
		err = fmt.Errorf("namespace %s has no pods of workflow %s", cfg.Namespaces[0], cfg.Workflow)
	}
	return pods, err
}

func refuseWorking(ctx context.Context, client *kube.Client, settings policy.Settings, pods []*argo.Pod) error {
	seen := time.Now()
	workflows := map[types.NamespacedName]*argo.Workflow{}
	var working []string
	for _, pod := range pods {
		name := store.WorkflowOf(pod)
		if _, read := workflows[name]; !read {
			workflow, err := client.GetWorkflow(ctx, name.Namespace, name.Name)
			if err != nil {
				return err
			}
			workflows[name] = workflow
		}
		facts := policy.Facts{Pod: pod, Seen: seen, Workflow: workflows[name], WorkflowRead: time.Now()}
		if why := policy.StillWorking(facts, settings, time.Now()); why != "" {
			working = append(working, pod.Name+" "+why)
		}
	}
	if len(working) > 0 {
		return fmt.Errorf("%w: pod %s", ErrStillWorking, text.Some(working))
	}
	return nil
}
