package cleanup

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// cache holds the facts of pods and workflows, and how fresh they are known to be.
type cache struct {
	// touch asks for a new decision on a pod.
	touch func(types.UID)

	mu        sync.Mutex
	scopes    map[string]*scope
	tracked   map[types.UID]*tracked
	workflows map[types.NamespacedName]*workflowEntry
}

// scope is the state of the watches on one namespace, or on all.
type scope struct {
	listed  bool
	refused bool
	// version is how far the watch on workflows has come.
	version uint64
}

type tracked struct {
	pod  *argo.Pod
	seen time.Time
	// ahead holds the times that lay in the future at the last look, and aheadSeen when the newest of them first did.
	ahead     []time.Time
	aheadSeen time.Time
	notes
}

// notes spare requests and repeated reports. Losing them loses nothing else.
type notes struct {
	// outdated is a version of the pod that is known to have been replaced.
	outdated      string
	outdatedSince time.Time
	hostRead      time.Time
	hostLost      bool
	failure       error
	reported      report
}

// workflowEntry exists while there is a workflow of its name, or a pod that names one.
type workflowEntry struct {
	workflow *argo.Workflow
	read     time.Time
	pods     sets.Set[types.UID]
}

// view is a copy of all that is known of one pod.
type view struct {
	policy.Facts
	notes
}

// longestLag ends the wait for a newer version that never comes, as after a write that changed nothing.
const longestLag = time.Minute

// behind is true while a newer version of the pod is on its way. Acting on this one would repeat a write.
func (v view) behind() bool {
	return v.outdated == v.Pod.ResourceVersion && time.Since(v.outdatedSince) < longestLag
}

func newCache(namespaces []string, touch func(types.UID)) *cache {
	c := &cache{
		touch:     touch,
		scopes:    map[string]*scope{},
		tracked:   map[types.UID]*tracked{},
		workflows: map[types.NamespacedName]*workflowEntry{},
	}
	for _, namespace := range namespaces {
		c.scopes[namespace] = &scope{}
	}
	return c
}

func workflowOf(pod *argo.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Workflow}
}

func (c *cache) scopeOf(namespace string) *scope {
	if all := c.scopes[""]; all != nil {
		return all
	}
	return c.scopes[namespace]
}

// view has nothing for a pod until the workflows of its namespace have been listed.
func (c *cache) view(uid types.UID) (view, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tracked[uid]
	if t == nil || !c.scopeOf(t.pod.Namespace).listed {
		return view{}, false
	}
	entry := c.workflows[workflowOf(t.pod)]
	facts := policy.Facts{
		Pod: t.pod, Seen: t.seen,
		Workflow: entry.workflow, WorkflowRead: entry.read,
		HostRead: t.hostRead, HostLost: t.hostLost,
	}
	now := time.Now()
	ahead := facts.Ahead(now)
	if slices.ContainsFunc(ahead, func(claimed time.Time) bool { return !slices.ContainsFunc(t.ahead, claimed.Equal) }) {
		t.aheadSeen = now
	}
	t.ahead, facts.AheadSeen = ahead, t.aheadSeen
	return view{Facts: facts, notes: t.notes}, true
}

func (c *cache) note(uid types.UID, change func(*notes)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tracked[uid]; t != nil {
		change(&t.notes)
	}
}

func (c *cache) pods() (uids []types.UID, complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.scopes {
		if !s.listed {
			return nil, false
		}
	}
	for uid := range c.tracked {
		uids = append(uids, uid)
	}
	return uids, true
}

// count returns the number of pods, and of stuck ones by reason.
func (c *cache) count() (int, map[policy.Reason]int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stuck := map[policy.Reason]int{}
	for _, t := range c.tracked {
		if t.reported.stuck {
			stuck[t.reported.reason]++
		}
	}
	return len(c.tracked), stuck
}

func (c *cache) refused(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scopes[namespace].refused = true
}

// settled is true when every scope has had its answer, and at least one is served.
func (c *cache) settled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	served := false
	for _, s := range c.scopes {
		if !s.listed && !s.refused {
			return false
		}
		served = served || s.listed
	}
	return served
}

func (c *cache) touchAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for uid := range c.tracked {
		c.touch(uid)
	}
}

func (c *cache) touchWorkflow(name types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed(name, c.entry(name))
}

func (c *cache) putPod(pod *argo.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(pod)
}

func (c *cache) removePod(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(uid)
}

func (c *cache) replacePods(namespace string, pods []*argo.Pod, serves func(*argo.Pod) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	present := sets.New[types.UID]()
	for _, pod := range pods {
		if serves(pod) {
			present.Insert(pod.UID)
			c.put(pod)
		}
	}
	for uid, t := range c.tracked {
		if !present.Has(uid) && c.scopeOf(t.pod.Namespace) == c.scopes[namespace] {
			c.remove(uid)
		}
	}
}

func (c *cache) put(pod *argo.Pod) {
	t := c.tracked[pod.UID]
	if t == nil || t.pod.Workflow != pod.Workflow {
		c.remove(pod.UID)
		t = &tracked{seen: time.Now()}
		c.tracked[pod.UID] = t
		c.entry(workflowOf(pod)).pods.Insert(pod.UID)
	}
	t.pod = pod
	c.touch(pod.UID)
}

func (c *cache) remove(uid types.UID) {
	t := c.tracked[uid]
	if t == nil {
		return
	}
	delete(c.tracked, uid)
	name := workflowOf(t.pod)
	entry := c.workflows[name]
	if entry.pods.Delete(uid); entry.workflow == nil && len(entry.pods) == 0 {
		delete(c.workflows, name)
	}
}

func (c *cache) entry(name types.NamespacedName) *workflowEntry {
	entry := c.workflows[name]
	if entry == nil {
		entry = &workflowEntry{pods: sets.New[types.UID]()}
		c.workflows[name] = entry
	}
	return entry
}

func (c *cache) changed(name types.NamespacedName, entry *workflowEntry) {
	if entry.workflow == nil && len(entry.pods) == 0 {
		delete(c.workflows, name)
	}
	for uid := range entry.pods {
		c.touch(uid)
	}
}
