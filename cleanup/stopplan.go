package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// ErrStillWorking is the refusal of a stop that would cost a step its work.
var ErrStillWorking = errors.New("nothing was stopped")

// chooseStops returns the pods that a stop is about, or why none may be touched.
func (c *Controller) chooseStops(ctx context.Context, names []string) ([]*argo.Pod, error) {
	pods, err := c.findStops(ctx, names)
	if err != nil {
		return nil, err
	}
	demand := c.config.Policy.Demand
	for _, name := range demand.Containers {
		lacks := func(pod *argo.Pod) bool { return len(containersOf(pod, []string{name})) == 0 }
		if i := slices.IndexFunc(pods, lacks); i >= 0 && len(names) > 0 {
			return nil, fmt.Errorf("pod %s has no container %q that podsweep can stop: it has %s",
				pods[i].Name, name, strings.Join(argo.ContainerNames(pods[i].Containers), ", "))
		}
		if !slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return !lacks(pod) }) {
			return nil, fmt.Errorf("no pod of workflow %s has a container %q", c.config.Workflow, name)
		}
	}
	pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return len(containersOf(pod, demand.Containers)) == 0 })
	if demand.StopWorking {
		return pods, nil
	}
	return pods, c.refuseWorking(ctx, pods)
}

func (c *Controller) findStops(ctx context.Context, names []string) ([]*argo.Pod, error) {
	if len(names) > 0 {
		pods, missing, err := c.findPods(ctx, names)
		if err == nil && len(missing) > 0 {
			err = fmt.Errorf("namespace %s has no pod %s", c.config.Namespaces[0], some(missing))
		}
		for _, pod := range pods {
			switch pod.Kind {
			case argo.Foreign:
				return nil, fmt.Errorf("pod %s was not made by Argo's controller: podsweep delete works on any pod", pod.Name)
			case argo.AgentPod:
				return nil, fmt.Errorf("pod %s is an agent, which restarts when it is stopped: use podsweep delete", pod.Name)
			}
			if deletingArtifacts(pod) {
				return nil, fmt.Errorf("pod %s is still deleting artifacts, which Argo would not try again: use podsweep delete if it hangs", pod.Name)
			}
		}
		return pods, err
	}

	if c.config.Workflow == "" || len(c.config.Namespaces) != 1 {
		return nil, errors.New("a stop needs pods or a workflow, in one namespace")
	}
	pods, _, err := kube.Pods(c.client, c.config.podScope(c.config.Namespaces[0]), c.readPod).List(ctx)
	pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool {
		return pod.Kind == argo.Foreign || pod.Kind == argo.AgentPod || deletingArtifacts(pod)
	})
	if err == nil && len(pods) == 0 {
		err = fmt.Errorf("namespace %s has no pods of workflow %s", c.config.Namespaces[0], c.config.Workflow)
	}
	return pods, err
}

func deletingArtifacts(pod *argo.Pod) bool {
	return pod.Kind == argo.ArtifactGCPod &&
		slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.Role == argo.Main && c.State != argo.Exited })
}

func (c *Controller) refuseWorking(ctx context.Context, pods []*argo.Pod) error {
	seen := time.Now()
	workflows := map[types.NamespacedName]*argo.Workflow{}
	var working []string
	for _, pod := range pods {
		name := workflowOf(pod)
		if _, read := workflows[name]; !read {
			workflow, err := c.client.GetWorkflow(ctx, name.Namespace, name.Name, nil)
			if err != nil {
				return err
			}
			workflows[name] = workflow
		}
		facts := policy.Facts{Pod: pod, Seen: seen, Workflow: workflows[name], WorkflowRead: time.Now()}
		if why := stillWorking(facts, c.config.Policy); why != "" {
			working = append(working, pod.Name+" "+why)
		}
	}
	if len(working) > 0 {
		return fmt.Errorf("%w: pod %s", ErrStillWorking, some(working))
	}
	return nil
}

// stillWorking says what a stop of the pod would cut short, if anything.
func stillWorking(facts policy.Facts, settings policy.Settings) string {
	pod, only := facts.Pod, settings.Demand.Containers
	if pod.Terminating() || stopped(pod, only) {
		return ""
	}
	// Asked about the whole pod, the policy says whether a stop is due of its own accord.
	settings.Demand = &policy.Demand{}
	d := policy.Decide(facts, settings, time.Now())
	saving := slices.ContainsFunc(pod.Containers, func(c argo.Container) bool { return c.Role == argo.Wait && c.State == argo.Running })
	needed := slices.ContainsFunc(containersOf(pod, only), func(c argo.Container) bool { return c.Role != argo.Main && c.State == argo.Running })
	switch {
	case d.Reason == policy.UnknownLayout:
		return "runs a container of Argo's that this podsweep does not know"
	case d.Reason == policy.NodesOffloaded:
		return "is still working, as far as can be told with its workflow's nodes offloaded"
	case !d.Stopping && facts.OwnWorkflow() == nil:
		return "has no workflow to say that its step has ended"
	case !d.Stopping:
		return "is still working"
	case len(only) == 0 && (d.Reason == policy.LeftToFinish || d.Reason == policy.NotFinishing):
		return "has a container that is left to finish by itself (" + strings.Join(d.Containers, ", ") + ")"
	case len(only) > 0 && saving && needed:
		// Naming containers lifts the order that protects wait, and the proxy that it uploads through.
		return "is still saving its outputs"
	}
	return ""
}

// containersOf returns the containers that are named, or all if none is.
func containersOf(pod *argo.Pod, only []string) []argo.Container {
	return slices.DeleteFunc(slices.Clone(pod.Containers), func(c argo.Container) bool {
		return len(only) > 0 && !slices.Contains(only, c.Name)
	})
}

// stopped is true when none of the containers runs, or has yet to.
func stopped(pod *argo.Pod, only []string) bool {
	return !slices.ContainsFunc(containersOf(pod, only), func(c argo.Container) bool {
		willStart := c.State == argo.NotStarted || (c.MayRestart && c.ExitCode != 0)
		return c.State == argo.Running || (willStart && !pod.Terminal())
	})
}
