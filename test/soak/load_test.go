//go:build e2e

package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/test/testenv"
)

const (
	// fillers is how many workflows keep podsweep busy when the load is spent and faults remain.
	fillers = 2
	// staleFor is how long podsweep's cache goes on showing a retried workflow as failed. The successor works for most of it.
	staleFor        = 6 * time.Second
	successorScript = "sleep 4"
)

// run is one workflow.
type run struct {
	shape
	workflow string
	// predecessor is the pod of the first attempt, once the workflow has been retried.
	predecessor types.UID
}

// load submits the workflows, a bounded number at a time.
type load struct {
	*soak
	random     *rand.Rand
	shapes     func() shape
	strategies func() wfv1.PodGCStrategy

	runs, active []*run
	// draining is set once no fault needs a filler.
	draining bool
	advanced time.Time
}

func newLoad(s *soak, random *rand.Rand) *load {
	return &load{soak: s, random: random, shapes: deal(random, shapes), strategies: deal(random, strategies)}
}

// deal gives out every card, in random order, before it repeats one.
func deal[T any](random *rand.Rand, cards []T) func() T {
	var left []T
	return func() T {
		if len(left) == 0 {
			left = shuffled(random, cards)
		}
		card := left[0]
		left = left[1:]
		return card
	}
}

func shuffled[T any](random *rand.Rand, cards []T) []T {
	cards = slices.Clone(cards)
	random.Shuffle(len(cards), func(i, j int) { cards[i], cards[j] = cards[j], cards[i] })
	return cards
}

func (l *load) done() int { return len(l.runs) - len(l.active) }

// advance notes which workflows have ended, and starts others in their place.
func (l *load) advance() {
	if time.Since(l.advanced) < 500*time.Millisecond {
		return
	}
	list, err := l.Workflows.List(l.t.Context(), metav1.ListOptions{LabelSelector: common.LabelKeyCompleted + "!=true"})
	if err != nil {
		l.t.Logf("list the running workflows: %v", err)
		return
	}
	running := sets.New[string]()
	for i := range list.Items {
		running.Insert(list.Items[i].Name)
	}
	l.active = slices.DeleteFunc(l.active, func(r *run) bool {
		if running.Has(r.workflow) {
			return false
		}
		if r.name == retried && r.predecessor == "" {
			l.retry(r)
			return false
		}
		return true
	})
	for len(l.runs) < *workflows && len(l.active) < *inFlight {
		l.submit(l.shapes())
	}
	for !l.draining && len(l.active) < min(fillers, *inFlight) {
		l.submit(injected)
	}
	l.advanced = time.Now()
}

func (l *load) submit(s shape) {
	r := &run{shape: s, workflow: fmt.Sprintf("%s-%d", s.name, len(l.runs))}
	l.Submit("testdata/shapes.yaml", testenv.Named(r.workflow), func(w *wfv1.Workflow) {
		w.Spec.Entrypoint, w.Spec.OnExit = cmp.Or(s.entrypoint, s.name), s.onExit
		w.Spec.Arguments.Parameters[0].Value = wfv1.AnyStringPtr(cmp.Or(s.script, "true"))
		w.Spec.PodGC = &wfv1.PodGC{Strategy: l.strategies(), DeleteDelayDuration: fmt.Sprint(l.random.IntN(4), "s")}
	})
	l.runs, l.active = append(l.runs, r), append(l.active, r)
}

// retry takes the next step of what `argo retry --parameter` does: it deletes the pod, and once that is gone resets the workflow.
func (l *load) retry(r *run) {
	ctx := l.t.Context()
	if pod := l.Pod(r.workflow); pod != nil {
		if err := l.Pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			require.NoError(l.t, err)
		}
		return
	}
	first := l.Workflow(r.workflow)
	require.Equal(l.t, wfv1.WorkflowFailed, first.Status.Phase, "the first attempt of %s", r.workflow)
	r.predecessor = l.span(first).pod
	// An Argo that is killed as the workflow ends leaves this behind, and would take it for the successor's.
	err := l.Cluster.Argo.ArgoprojV1alpha1().WorkflowTaskResults(l.Namespace).Delete(ctx, r.workflow, metav1.DeleteOptions{})
	if !apierrors.IsNotFound(err) {
		require.NoError(l.t, err)
	}

	time.AfterFunc(staleFor, l.podsweep.Proxy.HoldWatches("workflows"))
	_, err = l.Workflows.Patch(ctx, r.workflow, types.MergePatchType, fmt.Appendf(nil, `{
		"metadata": {"labels": {%q: null, %q: "Running"}},
		"spec": {"arguments": {"parameters": [{"name": "script", "value": %q}]}},
		"status": {"phase": "Running", "finishedAt": null, "message": null, "nodes": null, "conditions": null}}`,
		common.LabelKeyCompleted, common.LabelKeyPhase, successorScript), metav1.PatchOptions{})
	require.NoError(l.t, err)
}
