package act

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
)

var errLossUnchecked = errors.New("a patched pod of the workflow was deleted, and the workflow has yet to be read to see whether it was recorded")

// suspects are the patched pods whose delete has yet to be explained, each with its workflow.
type suspects struct {
	mu   sync.Mutex
	pods map[types.UID]types.UID
}

func (s *suspects) set(pod *argo.Pod, suspected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !suspected {
		delete(s.pods, pod.UID)
		return
	}
	if s.pods == nil {
		s.pods = map[types.UID]types.UID{}
	}
	s.pods[pod.UID] = pod.WorkflowUID
}

func (s *suspects) anyOf(workflow types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, other := range s.pods {
		if other == workflow {
			return true
		}
	}
	return false
}

// CheckLoss finds out whether the image patch has cost a deleted pod its result. If so, no later pod of its workflow is patched; nor is any meanwhile.
func (a *Actor) CheckLoss(pod *argo.Pod) {
	a.suspects.set(pod, true)
	deleted := time.Now()
	key := pool.Key{Action: string(policy.ReadWorkflow), Urgent: true, Pod: pod.UID}
	a.Jobs.Submit(key, pool.Job{Lane: pool.API, Urgent: true, Namespace: pod.Namespace, Run: func(ctx context.Context) error {
		workflow, err := a.Client.GetWorkflow(ctx, pod.Namespace, pod.Workflow)
		if a.Report.WorkflowRead(ctx, store.WorkflowOf(pod), err); err != nil {
			return err
		}
		if policy.LostToPatch(policy.Facts{Pod: pod, Seen: deleted, Workflow: workflow}, deleted) && a.Publisher.StopPatching(pod.WorkflowUID) {
			a.Report.LostToPatch(pod)
		}
		a.suspects.set(pod, false)
		return nil
	}})
}

// checkFailure does the same for a step that the TERM of the kubelet, or of an ephemeral container, has failed. Each of its retries would run, and fail, in the same way.
func (a *Actor) checkFailure(v store.View) {
	setup, _ := a.Store.Setup()
	if failure, failed := policy.FailedByStop(v.Facts, setup, time.Now()); failed && policy.RetriedForStop(v.Pod, failure) {
		a.Publisher.StopPatching(policy.NoEphemeral(v.Pod.WorkflowUID))
		a.Publisher.StopPatching(v.Pod.WorkflowUID)
	}
}
