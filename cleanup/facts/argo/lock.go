package argo

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Lock is Argo's name for a mutex or a semaphore: NAMESPACE/Mutex/NAME, NAMESPACE/ConfigMap/NAME/KEY or NAMESPACE/Database/NAME.
type Lock string

// Parts returns the lock's namespace, its kind in plain words, and its name.
func (l Lock) Parts() (namespace, kind, name string) {
	namespace, rest, _ := strings.Cut(string(l), "/")
	kind, name, _ = strings.Cut(rest, "/")
	switch kind {
	case "Mutex":
		return namespace, "mutex", name
	case "ConfigMap":
		return namespace, "semaphore", name
	}
	return namespace, "lock", name
}

// InDatabase reports whether other controllers, and other clusters, can share the lock.
func (l Lock) InDatabase() bool {
	_, rest, _ := strings.Cut(string(l), "/")
	return strings.HasPrefix(rest, "Database/")
}

// Locks are a workflow's dealings with mutexes and semaphores.
type Locks struct {
	Holds []Hold
	// LastHolders had a lock when the workflow last asked for it in vain. Argo leaves them there when they give it up, and when the workflow gets it.
	LastHolders map[Lock][]types.NamespacedName
	// Together are the locks that the workflow or a template asks for along with others. It is then in line for each, and its status names one.
	// AnyLock stands for those whose names have a variable.
	Together []Lock
}

// AnyLock is for a name that cannot be told.
const AnyLock Lock = "*"

// Hold is one lock that a workflow has. Node is empty if the whole workflow has it.
type Hold struct {
	Lock Lock
	Node string
}

func readLocks(status *wfv1.SynchronizationStatus, workflow types.NamespacedName, data json.RawMessage) (locks Locks) {
	if status == nil {
		return locks
	}
	locks.LastHolders, locks.Together = map[Lock][]types.NamespacedName{}, together(data, workflow.Namespace)
	// A holder is NAMESPACE/WORKFLOW[/NODE]. Up to Argo 3.5.10, what a workflow holds has only the last part.
	holding := func(lock string, holders ...string) {
		for _, holder := range holders {
			node := holder[strings.LastIndexByte(holder, '/')+1:]
			if node == workflow.Name {
				node = ""
			}
			locks.Holds = append(locks.Holds, Hold{Lock(clip(lock)), node})
		}
	}
	waiting := func(lock string, holders ...string) {
		for _, holder := range holders {
			if parts := strings.SplitN(holder, "/", 3); len(parts) > 1 {
				key := Lock(clip(lock))
				locks.LastHolders[key] = append(locks.LastHolders[key], types.NamespacedName{Namespace: parts[0], Name: parts[1]})
			}
		}
	}
	if mutexes := status.Mutex; mutexes != nil {
		for _, m := range mutexes.Holding {
			holding(m.Mutex, m.Holder)
		}
		for _, m := range mutexes.Waiting {
			waiting(m.Mutex, m.Holder)
		}
	}
	if semaphores := status.Semaphore; semaphores != nil {
		for _, s := range semaphores.Holding {
			holding(s.Semaphore, s.Holders...)
		}
		for _, s := range semaphores.Waiting {
			waiting(s.Semaphore, s.Holders...)
		}
	}
	return locks
}

func together(data json.RawMessage, namespace string) (locks []Lock) {
	type taker struct {
		Wants wfv1.Synchronization `json:"synchronization"`
	}
	type spec struct {
		taker
		Templates []taker `json:"templates"`
	}
	var document struct {
		Spec   spec `json:"spec"`
		Status struct {
			Spec      spec             `json:"storedWorkflowTemplateSpec"`
			Templates map[string]taker `json:"storedTemplates"`
		} `json:"status"`
	}
	if kjson.Unmarshal(data, &document) != nil {
		return []Lock{AnyLock}
	}
	own, stored := document.Spec, document.Status.Spec
	takers := slices.Concat([]taker{own.taker, stored.taker}, own.Templates, stored.Templates, slices.Collect(maps.Values(document.Status.Templates)))
	for _, t := range takers {
		if named := lockNames(t.Wants, namespace); len(named) > 1 {
			locks = append(locks, named...)
		}
	}
	slices.Sort(locks)
	return slices.Compact(locks)
}

func lockNames(wants wfv1.Synchronization, namespace string) (locks []Lock) {
	add := func(own, rest string) {
		name := Lock(clip(cmp.Or(own, namespace) + "/" + rest))
		if strings.Contains(string(name), "{{") {
			name = AnyLock
		}
		locks = append(locks, name)
	}
	for _, mutex := range append(wants.Mutexes, wants.Mutex) {
		switch {
		case mutex == nil:
		case mutex.Database:
			add(mutex.Namespace, "Database/"+mutex.Name)
		default:
			add(mutex.Namespace, "Mutex/"+mutex.Name)
		}
	}
	for _, semaphore := range append(wants.Semaphores, wants.Semaphore) {
		switch {
		case semaphore == nil:
		case semaphore.Database != nil:
			add(semaphore.Namespace, "Database/"+semaphore.Database.Key)
		case semaphore.ConfigMapKeyRef != nil:
			add(semaphore.Namespace, "ConfigMap/"+semaphore.ConfigMapKeyRef.Name+"/"+semaphore.ConfigMapKeyRef.Key)
		}
	}
	return locks
}

// LockWait is what Argo's message says of a wait for a lock.
type LockWait struct {
	Lock Lock
	// Limit is how many may hold it. WasFree is true if fewer did, when the workflow last asked.
	Limit   int
	WasFree bool
	// Broken is true if nobody can get it.
	Broken bool
}

var (
	lockWaiting = regexp.MustCompile(`^Waiting for (.+?) lock(?: \(.*\))?\. Lock status: (-?\d+)/(\d+)`)
	lockBroken  = regexp.MustCompile(`^Failed to get semaphore limit for (.+)|^lock (.+) is in a poisoned state`)
)

// ReadLockWait returns no Lock for any other message.
func ReadLockWait(message string) LockWait {
	if match := lockBroken.FindStringSubmatch(message); match != nil {
		return LockWait{Lock: Lock(match[1] + match[2]), Broken: true}
	}
	match := lockWaiting.FindStringSubmatch(message)
	if match == nil {
		return LockWait{}
	}
	// A number that is too large comes back as the largest.
	free, _ := strconv.Atoi(match[2])
	limit, _ := strconv.Atoi(match[3])
	lock := Lock(match[1])
	// For a lock in a database, the first number counts the holders.
	return LockWait{Lock: lock, Limit: limit, WasFree: free > 0 && !lock.InDatabase(), Broken: limit == 0}
}
