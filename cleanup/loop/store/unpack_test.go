package store

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
)

var flow = types.NamespacedName{Namespace: "ns", Name: "flow"}

// large is a version of a workflow as it arrives. Each letter of ended is a node that has.
func large(t require.TestingT, version int, ended string) *kube.Workflow {
	nodes := `"padding":{"message":"` + strings.Repeat("x", 33<<10) + `"}`
	for _, id := range ended {
		nodes += fmt.Sprintf(`,"%c":{"type":"Pod","phase":"Failed"}`, id)
	}
	w, err := kube.ReadWorkflow(fmt.Appendf(nil, `{"metadata":{"namespace":"ns","name":"flow","uid":"u","resourceVersion":"%d"},"status":{"nodes":{%s}}}`, version, nodes))
	require.NoError(t, err)
	require.True(t, w.Large())
	return w
}

func podOf(node string) *argo.Pod {
	return &argo.Pod{Kind: argo.StepPod, Namespace: flow.Namespace, Workflow: flow.Name, WorkflowUID: "u", UID: types.UID(node), NodeID: node, Phase: corev1.PodFailed}
}

func listing(w *kube.Workflow, began time.Time) kube.Listing[*kube.Workflow] {
	return kube.Listing[*kube.Workflow]{Objects: []*kube.Workflow{w}, ResourceVersion: w.ResourceVersion, Began: began}
}

func newStore(t *testing.T, nodes ...string) *Store {
	s := New(nil, scope.Scope{Settings: settings.Default()}, nil, func(types.UID) {})
	s.watched[""].namespacesDenied = true
	t.Cleanup(s.toUnpack.ShutDown)
	for _, node := range nodes {
		s.putPod(podOf(node))
	}
	return s
}

// unpackAll does the workers' job, and returns how many times nodes were decoded.
func (s *Store) unpackAll() (decoded int) {
	for s.toUnpack.Len() > 0 {
		name, _ := s.toUnpack.Get()
		if finish := s.beginUnpack(name); finish != nil {
			finish()
			decoded++
		}
		s.toUnpack.Done(name)
	}
	return decoded
}

func TestNodesAreDecodedOnlyInTheirNewestVersionAndIfTheyChanged(t *testing.T) {
	s := newStore(t, "a")
	s.replaceWorkflows("", listing(large(t, 1, ""), time.Now()))
	s.watchedWorkflow(large(t, 2, "b"), true)
	s.watchedWorkflow(large(t, 3, "abc"), true)
	assert.Equal(t, 1, s.unpackAll())
	v, _ := s.facts("a")
	assert.Equal(t, []string{"a"}, slices.Collect(maps.Keys(v.Workflow.Nodes)), "b and c have no pod")

	s.watchedWorkflow(large(t, 4, "abc"), true)
	assert.Zero(t, s.unpackAll())
	assert.Nil(t, s.workflows[flow].workflow.Text)
}

func TestNodesThatNoPodNeedsAreNeitherDecodedNorHeld(t *testing.T) {
	labelled := podOf("a")
	labelled.Labels = map[string]string{argo.CompletedLabel: "true"}
	for _, pods := range [][]*argo.Pod{nil, {labelled}} {
		s := newStore(t)
		s.replacePods("", pods)
		listed, watched := large(t, 1, "a"), large(t, 2, "ab")
		s.shed(listed)
		assert.Nil(t, listed.Text, "it is dropped while the list goes on")
		s.replaceWorkflows("", listing(listed, time.Now()))
		s.watchedWorkflow(watched, true)
		assert.Nil(t, watched.Text)
		assert.Zero(t, s.unpackAll())
	}
}

// Nodes end, and a retry undoes that. Pods, lists, events, live reads and the workers take their steps in any order.
func TestOlderNodesNeverPassForNewerOnes(outer *testing.T) {
	ids := []string{"a", "b", "c"}
	rapid.Check(outer, func(t *rapid.T) {
		// history[v] holds the nodes that have ended at version v, which is also second v of the clock.
		history := []string{"", ""}
		now := func() int { return len(history) - 1 }
		at := func(v int) *kube.Workflow { return large(t, v, history[v]) }
		s, watched := newStore(outer), 0
		var pending []func()

		list := func(*rapid.T) {
			w := at(now())
			s.shed(w)
			s.replaceWorkflows("", listing(w, time.Unix(int64(now()), 0)))
			watched = now()
		}
		deliver := func(*rapid.T) {
			if watched < now() {
				watched++
				s.watchedWorkflow(at(watched), true)
			}
		}
		read := func(*rapid.T) {
			before, _, lacking := s.workflow(flow)
			live, began := at(now()), time.Unix(int64(now()), 0)
			if !lacking && before.ResourceVersion == strconv.Itoa(now()) {
				live = before
			}
			pending = append(pending, func() { s.tookRead(flow, before, live, began) })
		}
		list(t)

		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				history = append(history, rapid.SampledFrom([]string{"", "a", "ab", "abc"}).Draw(t, "ended"))
			},
			"create a pod": func(t *rapid.T) { s.putPod(podOf(rapid.SampledFrom(ids).Draw(t, "pod"))) },
			"delete a pod": func(t *rapid.T) { s.removePod(types.UID(rapid.SampledFrom(ids).Draw(t, "pod"))) },
			"list":         list,
			"deliver":      deliver,
			"read":         read,
			"begin to unpack": func(*rapid.T) {
				if s.toUnpack.Len() == 0 {
					return
				}
				name, _ := s.toUnpack.Get()
				finish := s.beginUnpack(name)
				pending = append(pending, func() {
					if finish != nil {
						finish()
					}
					s.toUnpack.Done(name)
				})
			},
			"finish something": func(t *rapid.T) {
				if len(pending) > 0 {
					i := rapid.IntRange(0, len(pending)-1).Draw(t, "which")
					pending[i]()
					pending = slices.Delete(pending, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				for _, id := range ids {
					if v, found := s.facts(types.UID(id)); found && !v.WorkflowRead.IsZero() {
						agrees := func(ended string) bool { return strings.Contains(ended, id) == v.Workflow.Nodes[id].Ended }
						require.True(t, slices.ContainsFunc(history[v.WorkflowRead.Unix():], agrees), id)
					}
				}
			},
		})

		settle := func() {
			for _, finish := range pending {
				finish()
			}
			for pending = nil; watched < now(); {
				deliver(t)
			}
			s.unpackAll()
		}
		settle()
		for _, id := range ids {
			if v, found := s.facts(types.UID(id)); found && v.NodeDue.IsZero() {
				require.Equal(t, strings.Contains(history[now()], id), v.Workflow.Nodes[id].Ended, "%s is right, or a read will follow", id)
			}
		}
		read(t)
		settle()
		require.Nil(t, s.workflows[flow].workflow.Text, "no text is left behind")
		for _, id := range ids {
			if v, found := s.facts(types.UID(id)); found {
				require.Equal(t, strings.Contains(history[now()], id), v.Workflow.Nodes[id].Ended, id)
				require.EqualValues(t, now(), v.WorkflowRead.Unix(), "one read is enough for %s", id)
				require.False(t, v.ReadUnderWay, id)
			}
		}
	})
}
