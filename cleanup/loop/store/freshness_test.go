package store

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// The cluster here is the history of one name: created, updated, deleted and created again.
// Lists, events and live reads of it reach the cache in every order that a real one allows.
func TestTheCacheNeverVouchesForMoreThanItKnows(t *testing.T) {
	name := types.NamespacedName{Namespace: "ns", Name: "flow"}
	rapid.Check(t, func(t *rapid.T) {
		// history[v] is the workflow at version v, which is also second v of the clock.
		history := []*argo.Workflow{nil, nil}
		now := func() int { return len(history) - 1 }
		arriving := func(w *argo.Workflow) *kube.Workflow {
			if w == nil {
				return nil
			}
			return &kube.Workflow{Workflow: w}
		}
		at := func(v int, uid types.UID) *argo.Workflow {
			return &argo.Workflow{Namespace: name.Namespace, Name: name.Name, UID: uid, ResourceVersion: strconv.Itoa(v)}
		}
		c := New(nil, scope.Scope{Settings: settings.Default()}, nil, func(types.UID) {})
		c.watched[""].namespacesDenied = true
		c.putPod(&argo.Pod{Namespace: name.Namespace, Workflow: name.Name, UID: "pod"})
		watched := 0
		list := func(*rapid.T) {
			listing := kube.Listing[*kube.Workflow]{ResourceVersion: strconv.Itoa(now()), Began: time.Unix(int64(now()), 0)}
			if w := history[now()]; w != nil {
				listing.Objects = append(listing.Objects, arriving(w))
			}
			c.replaceWorkflows("", listing)
			watched = now()
		}
		deliver := func(*rapid.T) {
			if watched == now() {
				return
			}
			watched++
			if w := history[watched]; w != nil {
				c.watchedWorkflow(arriving(w), true)
			} else {
				c.watchedWorkflow(arriving(at(watched, history[watched-1].UID)), false)
			}
		}
		var replies []func()
		list(t)

		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				switch last := history[now()]; {
				case last == nil:
					history = append(history, at(now()+1, types.UID(strconv.Itoa(now()))))
				case rapid.Bool().Draw(t, "delete"):
					history = append(history, nil)
				default:
					history = append(history, at(now()+1, last.UID))
				}
			},
			"list":    list,
			"deliver": deliver,
			"read": func(*rapid.T) {
				before, _, _ := c.workflow(name)
				live, began := arriving(history[now()]), time.Unix(int64(now()), 0)
				replies = append(replies, func() { c.tookRead(name, before, live, began) })
			},
			"reply": func(*rapid.T) {
				if len(replies) > 0 {
					replies[0]()
					replies = replies[1:]
				}
			},
			"": func(t *rapid.T) {
				v, _ := c.facts("pod")
				if !v.WorkflowRead.IsZero() {
					require.Contains(t, history[v.WorkflowRead.Unix():], v.Workflow)
				}
			},
		})

		for _, reply := range replies {
			reply()
		}
		for watched < now() {
			deliver(t)
		}
		v, _ := c.facts("pod")
		require.Equal(t, history[now()], v.Workflow, "the cache ends up right")
	})
}
