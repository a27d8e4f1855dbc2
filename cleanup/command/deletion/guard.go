package deletion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// guard keeps a delete from losing a step's work, or a pod that is to be kept. It reads each workflow
// and Namespace at most once, and after the pods were read, as policy.Recorded requires.
type guard struct {
	workflows  map[types.NamespacedName]func() (*argo.Workflow, error)
	namespaces map[string]func() (*team.Settings, error)
}

func (b *batch) newGuard(ctx context.Context, pods []*pod) guard {
	g := guard{workflows: map[types.NamespacedName]func() (*argo.Workflow, error){}, namespaces: map[string]func() (*team.Settings, error){}}
	for _, p := range pods {
		name := types.NamespacedName{Namespace: p.Namespace, Name: p.Workflow}
		if p.Kind == argo.Foreign || g.workflows[name] != nil {
			continue
		}
		g.workflows[name] = askOnce(ctx, b, func(ctx context.Context) (*argo.Workflow, error) {
			return b.client.GetWorkflow(ctx, name.Namespace, name.Name)
		})
		g.namespaces[name.Namespace] = askOnce(ctx, b, func(ctx context.Context) (*team.Settings, error) {
			namespace, err := b.client.GetNamespace(ctx, name.Namespace)
			if err != nil {
				return nil, err
			}
			return team.ReadOwner(&namespace.ObjectMeta), nil
		})
	}
	return g
}

func askOnce[T any](ctx context.Context, b *batch, attempt func(context.Context) (T, error)) func() (T, error) {
	return sync.OnceValues(func() (T, error) { return ask(ctx, b, attempt) })
}

func (g guard) workflowOf(p *pod) (*argo.Workflow, error) {
	return g.workflows[types.NamespacedName{Namespace: p.Namespace, Name: p.Workflow}]()
}

// checkKept returns why the pod is to be kept, or nil. The word of a Namespace is only about Argo's pods.
func (g guard) checkKept(p *pod) error {
	if p.Keep || p.Kind == argo.Foreign {
		return keptBy("the pod", p.Team)
	}
	workflow, workflowErr := g.workflowOf(p)
	if workflow != nil && workflow.Owns(p.Pod) && workflow.Keep {
		return keptBy("workflow "+p.Workflow, workflow.Team)
	}
	namespace, namespaceErr := g.namespaces[p.Namespace]()
	if err := cmp.Or(workflowErr, namespaceErr); err != nil {
		return fmt.Errorf("cannot tell whether it is to be kept: %w", err)
	}
	return keptBy("namespace "+p.Namespace, namespace)
}

func keptBy(object string, asked *team.Settings) error {
	switch {
	case !asked.Keeps():
		return nil
	case asked.KeepFault != "":
		return errors.New("on " + object + ", " + strings.TrimSuffix(asked.KeepFault, "."))
	}
	return errors.New("podsweep/keep is set on " + object)
}

// checkWork returns what the delete would cost its step, or nil.
func (d *podDelete) checkWork(ctx context.Context) error {
	p := d.chosen
	if p.Kind == argo.Foreign {
		return nil
	}
	workflow, err := d.guard.workflowOf(p)
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether its result is recorded: %w", err)
	case workflow == nil || !workflow.Owns(p.Pod):
		return nil
	case policy.Recorded(p.Pod, workflow):
		return d.checkUnreported(ctx)
	case workflow.Fault != "":
		return fmt.Errorf("cannot tell whether its result is recorded: workflow %s is unreadable: %s", p.Workflow, workflow.Fault)
	case p.Kind == argo.AgentPod:
		return errors.New("it is the agent of workflow " + p.Workflow + ", which has not completed")
	}
	if workflow.Completed() || workflow.Nodes[p.NodeID].Saved {
		return errors.New("it is still working for workflow " + p.Workflow)
	}
	return errors.New("its result is not recorded in workflow " + p.Workflow)
}

// checkUnreported asks the kubelet about a pod that says Pending.
func (d *podDelete) checkUnreported(ctx context.Context) error {
	p := d.chosen
	if len(p.Unreported()) == 0 {
		return nil
	}
	running, err := askIn(ctx, d.batch, pool.Job{Lane: pool.Exec, Urgent: true, Node: p.Host}, func(ctx context.Context) (string, error) {
		return kube.RunsUnreported(ctx, d.executor, p.Pod)
	})
	switch {
	case err != nil:
		return fmt.Errorf("it says Pending, and the kubelet does not say whether its work has begun since: %w", err)
	case running != "":
		return fmt.Errorf("it says Pending, but container %s is running", running)
	}
	return nil
}
