package why

import (
	"fmt"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// A waiter's own list of holders is as old as its last try, and Argo wakes only the first in line. So who holds a lock is asked of the holders.

// whole is who waits, if that is the whole workflow.
const whole = "it"

// lockWait is that of a workflow, or of some of its steps.
type lockWait struct {
	argo.LockWait
	who, message string
	since        time.Time
}

// wholeWait leaves out a message that Argo has not cleared, as the workflow was suspended when it got the lock.
func wholeWait(w *argo.Workflow) (_ lockWait, waits bool) {
	read := argo.ReadLockWait(w.Course.Message)
	has := slices.Contains(w.Course.Holds, argo.Hold{Lock: read.Lock})
	return lockWait{read, whole, w.Course.Message, w.Created}, w.Phase == wfv1.WorkflowPending && read.Lock != "" && !has
}

func nodeWait(wait nodes.Wait) lockWait {
	read := argo.ReadLockWait(wait.Message)
	// Argo 3.5 does not refresh the message.
	read.Lock = argo.Lock(wait.Lock)
	return lockWait{read, several("step", wait.Step, wait.Count), wait.Message, wait.Since}
}

func (s *situation) lockWait(wait lockWait) *vertex {
	namespace, kind, name := wait.Lock.Parts()
	link := Link{Subject: Subject{KindLock, namespace, name}, State: Waiting, Reason: policy.LockHeld, Since: wait.since}
	if namespace != s.Namespace {
		name = namespace + "/" + name
	}
	if link.Says = fmt.Sprintf("%s waits for %s %s", wait.who, kind, name); wait.Broken {
		link.Detail = wait.message
		return s.add(s.after(patience, link, policy.LockBroken))
	}

	unseen := s.lookFor(wait.Lock)
	key := keyOf(wait.Lock, s.Workflow)
	holders := s.indexed().holders[key]
	if len(holders) == 0 {
		return s.ownerless(link, wait, unseen)
	}
	if s.index.locks[key] == nil {
		var needs []*vertex
		for _, h := range holders {
			needs = append(needs, s.holder(h.workflow, h.node))
		}
		if len(holders) < wait.Limit {
			other := s.add(Link{Subject: link.Subject, State: Waiting, Reason: policy.LockQueue, Says: "not all of its places are taken"})
			if other.spare, needs = true, append(needs, other); unseen != "" {
				other.Reason, other.Says = policy.OutOfSight, "other holders are "+unseen
			}
		}
		s.index.locks[key] = s.oneOf(needs)
	}
	return s.add(link, s.index.locks[key])
}

// lookFor asks for the namespaces in which the lock's holders are likely to be, and says where one is out of sight.
func (s *situation) lookFor(lock argo.Lock) (unseen string) {
	own, _, _ := lock.Parts()
	namespaces := []string{s.Namespace, own}
	for _, holder := range s.LastHolders[lock] {
		namespaces = append(namespaces, holder.Namespace)
	}
	slices.Sort(namespaces)
	if namespaces = slices.DeleteFunc(slices.Compact(namespaces), s.world.Sees); len(namespaces) > 0 {
		return "in namespace " + text.Some(namespaces) + ", which is out of sight"
	}
	if lock.InDatabase() {
		return "in another cluster, or nowhere"
	}
	return ""
}
