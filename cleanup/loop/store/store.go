// Package store holds the facts of pods, workflows and settings, and how fresh they are known to be.
package store

import (
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/argoconfig"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Store is safe for concurrent use. All of it can be rebuilt from the cluster.
type Store struct {
	// Replaced, if set before Follow, hears of each new version of a pod. It is called under the lock.
	Replaced func(before, after *argo.Pod)
	// PatchedPodDeleted does the same for a pod that may have been lost to its image patch.
	PatchedPodDeleted func(*argo.Pod)
	// EveryPod, if set before Follow, is shown each pod in the namespaces, Argo's or not. That spares a second list.
	// It is for a scope with no workflow and no selector.
	EveryPod func(*corev1.Pod)

	client *kube.Client
	scope  scope.Scope
	reader scope.Reader
	argo   *argoconfig.Follower
	log    logrus.FieldLogger
	// touch asks for a new decision on a pod.
	touch    func(types.UID)
	toUnpack workqueue.TypedInterface[types.NamespacedName]

	sayEventsDenied sync.Once
	namespaceCalls  singleflight.Group

	setupMu sync.Mutex
	// setup lacks what argo has.
	setup policy.Setup

	mu        sync.Mutex
	watched   map[string]*watches
	tracked   map[types.UID]*tracked
	workflows map[types.NamespacedName]*workflowEntry
	siblings  map[family]*argo.Pod
	// namespaceReads holds the last live read of each Namespace.
	namespaceReads map[string]namespaceRead
	saidDenied     bool
	// whole is set for good once Listed has been true.
	whole bool
	// silences holds when each watch was last found silent, and how often in a row.
	silences map[watchName]silence
}

// watches is the state of the watches on one namespace, or on all.
type watches struct {
	listed  bool
	refused bool
	// version is how far the watch on workflows has come.
	version uint64

	namespaces                         map[string]*team.Namespace
	namespacesListed, namespacesDenied bool
}

type tracked struct {
	pod  *argo.Pod
	seen time.Time
	// notes is nil until there is something to note, which for most of a backlog is never.
	notes *notes
}

// workflowEntry exists while there is a workflow of its name, or a pod that names one.
type workflowEntry struct {
	workflow *kube.Workflow
	read     time.Time
	pods     sets.Set[types.UID]
	// news is when the workflow, its Namespace or the settings were last seen to change.
	news time.Time
	// nodes and unpacking are for a large workflow.
	nodes     *unpacked
	unpacking bool
}

// New returns an empty store, which calls touch for each pod whose decision may have changed, or that has gone.
func New(client *kube.Client, sc scope.Scope, log logrus.FieldLogger, touch func(types.UID)) *Store {
	s := &Store{
		client: client, scope: sc, reader: sc.Reader(), setup: sc.Setup(), log: log, touch: touch,
		toUnpack:  workqueue.NewTyped[types.NamespacedName](),
		silences:  map[watchName]silence{},
		watched:   map[string]*watches{},
		tracked:   map[types.UID]*tracked{},
		workflows: map[types.NamespacedName]*workflowEntry{},
		siblings:  map[family]*argo.Pod{},

		namespaceReads: map[string]namespaceRead{},
	}
	s.argo = argoconfig.New(sc, log, s.touchAll)
	for _, namespace := range s.scope.Watched() {
		s.watched[namespace] = &watches{}
	}
	return s
}

// WorkflowOf returns the name of a pod's workflow.
func WorkflowOf(pod *argo.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Workflow}
}

func (s *Store) watchesOf(namespace string) *watches {
	if all := s.watched[""]; all != nil {
		return all
	}
	return s.watched[namespace]
}

// Listed is true once the settings are known, every namespace has been listed, and the nodes in those lists have been read.
func (s *Store) Listed() bool {
	_, listed := s.Setup()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ws := range s.watched {
		listed = listed && s.complete(ws)
	}
	if listed && !s.whole {
		for _, entry := range s.workflows {
			if entry.nodes == nil && entry.awaitsWorker() {
				return false
			}
		}
		s.whole = true
	}
	return listed
}

func (s *Store) refused(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ws := s.watched[namespace]; ws != nil {
		ws.refused = true
	}
}

// Settled is true when the settings are known, every namespace has had its answer, and at least one is served.
func (s *Store) Settled() bool {
	if _, known := s.Setup(); !known {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	served := false
	for _, ws := range s.watched {
		if !s.complete(ws) && !ws.refused {
			return false
		}
		served = served || s.complete(ws)
	}
	return served
}

func (s *Store) touchAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touchWhere(func(string) bool { return true })
}

// touchWhere touches the pods of some namespaces. The caller holds the lock.
func (s *Store) touchWhere(matches func(namespace string) bool) {
	now := time.Now()
	for name, entry := range s.workflows {
		if matches(name.Namespace) {
			entry.news = now
			for uid := range entry.pods {
				s.touch(uid)
			}
		}
	}
}

// Has reports whether the pod is there, even if there is no View of it yet.
func (s *Store) Has(uid types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tracked[uid] != nil
}

// Len counts the pods.
func (s *Store) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tracked)
}

// Touch asks for a new decision on a pod.
func (s *Store) Touch(uid types.UID) { s.touch(uid) }

// TouchWorkflow does so for each pod of a workflow.
func (s *Store) TouchWorkflow(name types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed(name, s.entry(name))
}

func (s *Store) putPod(pod *argo.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(pod)
}

func (s *Store) removePod(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(uid)
}

func (s *Store) replacePods(namespace string, pods []*argo.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	present := sets.New[types.UID]()
	for _, pod := range pods {
		if s.scope.Serves(pod) {
			present.Insert(pod.UID)
			s.put(pod)
		}
	}
	for uid, t := range s.tracked {
		if !present.Has(uid) && s.watchesOf(t.pod.Namespace) == s.watched[namespace] {
			s.remove(uid)
		}
	}
}

func (s *Store) put(pod *argo.Pod) {
	t := s.tracked[pod.UID]
	deleted := pod.Terminating() && (t == nil || !t.pod.Terminating())
	if t == nil || t.pod.Workflow != pod.Workflow {
		s.remove(pod.UID)
		t = &tracked{seen: time.Now()}
		s.tracked[pod.UID] = t
		s.entry(WorkflowOf(pod)).pods.Insert(pod.UID)
	} else if s.Replaced != nil {
		s.Replaced(t.pod, pod)
	}
	t.pod = pod
	s.touch(pod.UID)
	if deleted {
		s.noticeDelete(t)
	}
}

// noticeDelete keeps quiet about a pod that the store knows to be recorded. The caller holds the lock.
func (s *Store) noticeDelete(t *tracked) {
	if s.PatchedPodDeleted == nil || len(t.pod.Patched()) == 0 {
		return
	}
	if v, known := s.factsOf(t); !known || policy.LostToPatch(v.Facts, time.Now()) {
		s.PatchedPodDeleted(t.pod)
	}
}

func (s *Store) remove(uid types.UID) {
	t := s.tracked[uid]
	if t == nil {
		return
	}
	if !t.pod.Terminating() {
		s.noticeDelete(t)
	}
	delete(s.tracked, uid)
	s.touch(uid)
	name := WorkflowOf(t.pod)
	entry := s.workflows[name]
	if entry.pods.Delete(uid); entry.workflow == nil && len(entry.pods) == 0 {
		delete(s.workflows, name)
	}
}

func (s *Store) entry(name types.NamespacedName) *workflowEntry {
	entry := s.workflows[name]
	if entry == nil {
		entry = &workflowEntry{pods: sets.New[types.UID]()}
		s.workflows[name] = entry
	}
	return entry
}

func (s *Store) changed(name types.NamespacedName, entry *workflowEntry) {
	s.review(name, entry)
	if entry.workflow == nil && len(entry.pods) == 0 {
		delete(s.workflows, name)
	}
	for uid := range entry.pods {
		s.touch(uid)
	}
}
