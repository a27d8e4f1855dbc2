package store

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// A large workflow arrives with its nodes as text. That is dropped at once if no pod needs it, and
// otherwise waits for a worker, which keeps only the nodes of the pods that exist. Meanwhile a pod
// is decided on the newest workflow with older nodes, and a read vouches only as far as for those.

const (
	unpackers = 2
	// A workflow rests after it has been read, so that one that keeps changing takes a twentieth of a core.
	restFactor  = 19
	longestRest = 5 * time.Second
	// nodePatience is the time that the watch gets to bring a new pod's node, which spares a read. Argo writes every 10 s or so.
	nodePatience = 10 * time.Second
)

// unpacked is the nodes of one version of a workflow, for the pods that needed them then.
type unpacked struct {
	workflow types.UID
	sum      uint64
	ids      sets.Set[string]
	table    nodes.Table
	// read is when a live read began that these are at least as new as.
	read time.Time
}

func (u *unpacked) covers(pod *argo.Pod) bool { return u != nil && u.ids.Has(pod.NodeID) }

// needs says whether any of an entry's pods needs the nodes of w, and whether one of those has none.
func (s *Store) needs(entry *workflowEntry, w *argo.Workflow) (needed, lacking bool) {
	for uid := range entry.pods {
		if pod := s.tracked[uid].pod; policy.NeedsNodes(pod, w) {
			if needed = true; !entry.nodes.covers(pod) {
				return true, true
			}
		}
	}
	return needed, false
}

// shed keeps a list from holding the text of nodes that no pod needs.
func (s *Store) shed(w *kube.Workflow) {
	if w.Text == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry := s.workflows[nameOf(w)]; entry != nil {
		if needed, _ := s.needs(entry, w.Workflow); needed {
			return
		}
	}
	w.Text = nil
}

// review brings an entry's nodes in line with its workflow, or has a worker do so.
func (s *Store) review(name types.NamespacedName, entry *workflowEntry) {
	w := entry.workflow
	if w == nil || !w.Large() {
		entry.nodes = nil
		return
	}
	if entry.nodes != nil && entry.nodes.workflow != w.UID {
		entry.nodes = nil
	}
	current := entry.nodes != nil && entry.nodes.sum == w.Sum
	switch needed, lacking := s.needs(entry, w.Workflow); {
	case !needed:
		w.Text, entry.nodes = nil, nil
	case current && !lacking:
		w.Text, entry.nodes.read = nil, entry.read
	case w.Text != nil:
		s.toUnpack.Add(name)
	case !current && !entry.unpacking:
		// The text has been dropped, so only a read can bring these nodes.
		entry.nodes = nil
	}
}

// unpackNext returns false once the store has stopped following.
func (s *Store) unpackNext() bool {
	name, shutDown := s.toUnpack.Get()
	if shutDown {
		return false
	}
	began := time.Now()
	if finish := s.beginUnpack(name); finish != nil {
		finish()
	}
	// The queue holds back the workflow's next version until then.
	time.AfterFunc(min(restFactor*time.Since(began), longestRest), func() { s.toUnpack.Done(name) })
	return true
}

// beginUnpack takes the newest text, if there is any. finish does the work, without the lock.
func (s *Store) beginUnpack(name types.NamespacedName) (finish func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.workflows[name]
	if entry == nil || entry.workflow == nil || entry.workflow.Text == nil {
		return nil
	}
	w, text := entry.workflow, entry.workflow.Text
	w.Text, entry.unpacking = nil, true
	result := &unpacked{workflow: w.UID, sum: w.Sum, ids: sets.New[string](), read: entry.read}
	for uid := range entry.pods {
		result.ids.Insert(s.tracked[uid].pod.NodeIDs()...)
	}
	return func() {
		result.table = text.Read(nodes.Among(result.ids))
		s.mu.Lock()
		defer s.mu.Unlock()
		entry.nodes, entry.unpacking = result, false
		if s.workflows[name] == entry {
			s.changed(name, entry)
		}
	}
}

// awaitsWorker is true while newer nodes are on their way.
func (e *workflowEntry) awaitsWorker() bool {
	return e.unpacking || (e.workflow != nil && e.workflow.Text != nil)
}

// addNodes completes the view of a pod of a large workflow.
func (e *workflowEntry) addNodes(v *View) {
	if !policy.NeedsNodes(v.Pod, v.Workflow) {
		return
	}
	var nodesRead time.Time
	if e.nodes != nil {
		nodesRead = e.nodes.read
	}
	v.ReadUnderWay = e.awaitsWorker() && e.read.After(nodesRead)
	switch {
	case e.nodes.covers(v.Pod):
		v.Workflow, v.WorkflowRead = v.Workflow.WithNodes(e.nodes.table), nodesRead
	case e.read.After(v.Seen):
		v.WorkflowRead, v.NodeDue = time.Time{}, v.Seen
	default:
		v.WorkflowRead, v.NodeDue = time.Time{}, v.Seen.Add(nodePatience)
	}
}
