package tell

import (
	"hash/maphash"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// memory is what has been told of each pod. Losing it only repeats some reports.
type memory struct {
	mu   sync.Mutex
	seed maphash.Seed
	// gists has a hash for every pod, which keeps a large backlog small.
	gists map[types.UID]uint64
	// notes has only the pods with something to note.
	notes map[types.UID]*note

	deeds *deeds
	// began keeps a restart from charging a leftover's time again.
	began time.Time
}

// gist is as much of a decision as has to differ for it to be worth another report.
type gist struct {
	reason policy.Reason
	// fault tells apart two ways to be stuck for the same reason.
	fault    string
	stuck    bool
	observed policy.Action
	stopping bool
}

func gistOf(d policy.Decision) gist {
	g := gist{reason: d.Told().Reason, stuck: d.Stuck}
	if d.Stuck {
		g.fault = subject(d.Plan)
	}
	if d.Observed() {
		g.observed, g.stopping = d.Action, d.Stopping
	}
	return g
}

// note is what the metrics count of a pod, and what is told of it only once.
type note struct {
	namespace string
	reserved  *argo.Resources
	// stuck is the reason, if the pod is.
	stuck         policy.Reason
	observedSince time.Time
	// workEnded is when the pod first became a leftover.
	workEnded time.Time
	// charged is how far its time as one has been counted. Only the memory sets it.
	charged time.Time
	// heldUp is true once its workflow has waited for it to be stopped.
	stopping, leftover, heldUp, failedByStop bool
}

func newMemory(done *deeds) *memory {
	return &memory{deeds: done, began: time.Now(), seed: maphash.MakeSeed(), gists: map[types.UID]uint64{}, notes: map[types.UID]*note{}}
}

func (m *memory) recall(uid types.UID) note {
	m.mu.Lock()
	defer m.mu.Unlock()
	return ptr.Deref(m.notes[uid], note{})
}

// keep takes a pod's decision and its note as recalled and changed, and says whether the decision is news.
func (m *memory) keep(pod *argo.Pod, d policy.Decision, n note) (news bool) {
	n.namespace, n.reserved, n.stopping, n.stuck = pod.Namespace, pod.Reserved, d.Stopping, ""
	if d.Stuck {
		n.stuck = d.Reason
	}
	if !d.Observed() {
		n.observedSince = time.Time{}
	} else if n.observedSince.IsZero() {
		n.observedSince = time.Now()
	}
	hash := maphash.Comparable(m.seed, gistOf(d))

	m.mu.Lock()
	defer m.mu.Unlock()
	m.settle(pod, &n)
	if d.Stuck || d.Observed() || n.failedByStop || n.heldUp || !n.workEnded.IsZero() {
		m.notes[pod.UID] = ptr.To(n)
	} else {
		delete(m.notes, pod.UID)
	}
	news, m.gists[pod.UID] = m.gists[pod.UID] != hash, hash
	return news
}

// settle charges a leftover up to a change, and says from when it is to be charged next. The caller holds the lock.
func (m *memory) settle(pod *argo.Pod, n *note) {
	n.charged = m.began
	if before := m.notes[pod.UID]; before != nil {
		m.deeds.charge(before, time.Now())
		n.charged = before.charged
	}
	if n.workEnded.After(n.charged) {
		n.charged = n.workEnded
	}
}

// Forget is for a pod that is gone.
func (r *Reporter) Forget(uid types.UID) {
	r.memory.mu.Lock()
	defer r.memory.mu.Unlock()
	if n := r.memory.notes[uid]; n != nil {
		r.memory.deeds.charge(n, time.Now())
	}
	delete(r.memory.gists, uid)
	delete(r.memory.notes, uid)
}
