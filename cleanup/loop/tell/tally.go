package tell

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/event"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// The first pod of a kind gets its Event at once. Later ones share theirs, at gaps that grow fourfold between these.
	firstGap   = 5 * time.Second
	longestGap = 30 * time.Minute
	namedPods  = 3
	// remembered bounds the memory of a purge of many workflows. One that is forgotten starts again from firstGap.
	remembered = 4096
)

// tallies turn what happens to many pods of a workflow into a few Events on it. Each counts the pods since the last.
type tallies struct {
	// due is called with each Event whose gap has ended.
	due func(*corev1.Event)

	mu    sync.Mutex
	open  map[kind]*tally
	paces *lru.Cache
}

// kind is what the pods of one Event have in common.
type kind struct {
	workflow   corev1.ObjectReference
	action     policy.Action
	reason     policy.Reason
	containers string
	// detail is as much of the cause as the pods must share. For the rest, the first stands for all.
	detail string
}

type pace struct {
	gap  time.Duration
	next time.Time
}

type tally struct {
	first *argo.Pod
	plan  policy.Plan
	names []string
	count int32
	timer *time.Timer
}

func newTallies(due func(*corev1.Event)) *tallies {
	return &tallies{due: due, open: map[kind]*tally{}, paces: lru.New(remembered)}
}

func workflowOf(pod *argo.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: workflow.APIVersion, Kind: workflow.WorkflowKind, Namespace: pod.Namespace, Name: pod.Workflow, UID: pod.WorkflowUID}
}

// add returns an Event if one is due at once.
func (t *tallies) add(pod *argo.Pod, d policy.Plan) *corev1.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	k := kind{workflow: workflowOf(pod), action: cmp.Or(d.Action, stuck), reason: d.Reason, containers: strings.Join(d.Containers, ", ")}
	if k.detail = d.Code; d.Capped() && d.Action != policy.ForceDelete {
		// It names the retention period, or what keeps the step from starting.
		k.detail = d.Detail
	}
	if t.open[k] == nil {
		t.open[k] = &tally{first: pod, plan: d}
	}
	open := t.open[k]
	if open.count++; len(open.names) < namedPods {
		open.names = append(open.names, pod.Name)
	}
	wait := time.Until(t.paceOf(k).next)
	switch {
	case wait <= 0:
		return t.close(k)
	case open.timer == nil:
		open.timer = time.AfterFunc(wait, func() {
			for _, e := range t.closeWhere(func(other *tally) bool { return other == open }) {
				t.due(e)
			}
		})
	}
	return nil
}

func (t *tallies) paceOf(k kind) pace {
	if p, known := t.paces.Get(k); known {
		return p.(pace)
	}
	return pace{}
}

func (t *tallies) closeWhere(matches func(*tally) bool) (events []*corev1.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for k, open := range t.open {
		if matches(open) {
			events = append(events, t.close(k))
		}
	}
	return events
}

// close ends a tally. The caller holds the lock.
func (t *tallies) close(k kind) *corev1.Event {
	open := t.open[k]
	if delete(t.open, k); open.timer != nil {
		open.timer.Stop()
	}
	gap := min(max(4*t.paceOf(k).gap, firstGap), longestGap)
	t.paces.Add(k, pace{gap: gap, next: time.Now().Add(gap)})

	pods := "pod " + open.names[0]
	if open.count > 1 {
		pods = fmt.Sprintf("%d pods (%s", open.count, strings.Join(open.names, ", "))
		if open.count > namedPods {
			pods += ", ..."
		}
		pods += ")"
	}
	e := event.Warning{
		Pod: kube.RefOfFacts(open.first), Source: corev1.EventSource{Component: event.Source},
		Action: string(k.action), Reason: string(k.reason), Subject: "workflow/" + subject(open.plan),
		Message: deed(k.action, k.containers, pods) + ". " + because(withRemark(open.plan)), Cause: open.plan.Detail,
	}.Event()
	e.InvolvedObject, e.Count = k.workflow, open.count
	if d := open.plan; d.Capped() && d.Action == policy.Delete && d.Stage != policy.StageOwnerless {
		// Retention is routine.
		e.Type = corev1.EventTypeNormal
	}
	return e
}

func deed(action policy.Action, containers, pods string) string {
	if action == stuck {
		return "Found " + pods + " stuck"
	}
	if action == waits {
		return "Waiting for container " + containers + " of " + pods
	}
	if action == policy.KubeletStop {
		return "Asked the kubelet to stop container " + containers + " of " + pods
	}
	return strings.Replace(done[action], "pod", pods, 1)
}
