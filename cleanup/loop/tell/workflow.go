package tell

import (
	"context"
	"fmt"
	"sync"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

// newsPerLook keeps the Events of an outage of Argo from crowding out the work on pods.
const newsPerLook = 50

// stuckWorkflows are those of the last look.
type stuckWorkflows struct {
	mu  sync.Mutex
	all map[types.UID]stuckWorkflow
}

type stuckWorkflow struct {
	namespace string
	reason    policy.Reason
	// latest is the version that was last found stuck.
	latest *argo.Workflow
	// told is true from when its Event is asked for, unless that is then called off.
	logged, told bool
}

// Workflows tells of those that have become stuck. One that is stuck on a pod has its Event from that pod.
func (r *Reporter) Workflows(verdicts []why.Verdict, withEvents bool) {
	r.workflows.mu.Lock()
	before, news := r.workflows.all, []why.Verdict{}
	r.workflows.all = map[types.UID]stuckWorkflow{}
	for _, v := range verdicts {
		if v.State != why.Stuck {
			continue
		}
		now := stuckWorkflow{namespace: v.Namespace, reason: v.Reason}
		if was := before[v.UID]; was.reason == v.Reason {
			now = was
		}
		if !now.logged && !v.Cause.ByPod {
			r.workflowLog(v).Warn("Found a stuck workflow. " + v.Message)
		}
		if !now.told && !v.Cause.ByPod && withEvents && len(news) < newsPerLook {
			now.told, news = true, append(news, v)
		}
		now.logged, now.latest = true, v.Workflow
		r.workflows.all[v.UID] = now
	}
	r.workflows.mu.Unlock()
	for _, v := range news {
		r.workflowEvent(v)
	}
}

func (r *Reporter) workflowLog(v why.Verdict) *logrus.Entry {
	return r.log.WithFields(logrus.Fields{"namespace": v.Namespace, "workflow": v.Name, "reason": v.Reason, "cause": v.Cause.Says, "detail": v.Root.Detail})
}

// workflowEvent is written only if the workflow is still stuck, and a live read finds the version that was judged: a watch may have been silent.
func (r *Reporter) workflowEvent(v why.Verdict) {
	message := "Stuck: " + v.Cause.Says
	if v.Root != v.Cause {
		message += ", and " + v.Root.Says
	}
	message += fmt.Sprintf(". %s See: podsweep status -n %s wf/%s", v.Message, v.Namespace, v.Name)
	if v.Root.Detail != "" {
		message += " Cause: " + v.Root.Detail
	}
	e := event.Warning{
		Pod: kube.PodRef{Namespace: v.Namespace, Name: v.Name, UID: v.UID}, Source: corev1.EventSource{Component: event.Source},
		Action: string(stuck), Reason: string(v.Reason), Message: message, Cause: v.Root.Detail,
	}.OnWorkflow()

	uid, reason := v.UID, v.Reason
	r.submit(e, r.workflowLog(v), func(ctx context.Context) error {
		judged := r.workflows.stillStuck(uid, reason)
		if judged == nil {
			return nil
		}
		known := &kube.Workflow{Workflow: judged}
		live, err := r.client.RefreshWorkflow(ctx, judged.Namespace, judged.Name, known)
		if err == nil && live == known {
			_, err = r.client.CreateEvent(ctx, e)
		} else if err == nil {
			r.workflows.callOff(uid)
		}
		return err
	})
}

func (s *stuckWorkflows) stillStuck(uid types.UID, reason policy.Reason) *argo.Workflow {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.all[uid]; w.reason == reason {
		return w.latest
	}
	return nil
}

func (s *stuckWorkflows) callOff(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w, stuck := s.all[uid]; stuck {
		w.told = false
		s.all[uid] = w
	}
}

func (s *stuckWorkflows) countIn(c *census) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.all {
		c.in(w.namespace).workflows[w.reason]++
	}
}
