package deletion

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// guard keeps a delete from losing a step's work. It reads each workflow at most
// once, and after the pods were read, as policy.Recorded requires.
type guard map[types.NamespacedName]func() (*argo.Workflow, error)

func (b *batch) newGuard(ctx context.Context, pods []*pod) guard {
	g := guard{}
	for _, p := range pods {
		name := types.NamespacedName{Namespace: p.Namespace, Name: p.Workflow}
		if p.Kind == argo.Foreign || g[name] != nil {
			continue
		}
		g[name] = sync.OnceValues(func() (*argo.Workflow, error) {
			return ask(ctx, b, func(ctx context.Context) (*argo.Workflow, error) {
				return b.client.GetWorkflow(ctx, name.Namespace, name.Name)
			})
		})
	}
	return g
}

// check returns why the pod must stay, or nil.
func (g guard) check(p *pod) error {
	if p.Kind == argo.Foreign {
		return nil
	}
	workflow, err := g[types.NamespacedName{Namespace: p.Namespace, Name: p.Workflow}]()
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether its result is recorded: %w", err)
	case policy.Recorded(p.Pod, workflow):
		return nil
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
