//go:build e2e

package differential

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/test/testenv"
)

// A run is over when neither its workflow nor its pods have changed for one of these.
const (
	quietWhenDone = time.Second
	// Pod GC comes after a delay.
	quietWithGC = 6 * time.Second
	// With only injected sidecars left, this is longer than any step of a stop. A late sidecar counts as working.
	quietWhenIdle    = 20 * time.Second
	quietWhenWorking = 45 * time.Second
	// runLimit ends a run that never comes to rest, such as one that retries for ever.
	runLimit = 5 * time.Minute
	// momentLimit ends the wait for the other pods to come to rest before a shutdown.
	momentLimit = 20 * time.Second
)

// run is one trial in one way.
type run struct {
	trial
	lab  *lab
	way  way
	name string

	held       atomic.Pointer[arrival]
	shutdownAt atomic.Pointer[time.Time]

	mu sync.Mutex
	// steps has the nodes in which a command ran, and is true for exit handlers.
	steps   map[string]bool
	calls   []call
	reports sets.Set[string]

	// These are the objects as last seen.
	workflow *wfv1.Workflow
	pods     []*corev1.Pod
	outcome  outcome
}

type arrival struct {
	pod string
	at  time.Time
}

type call struct{ node, container string }

func (l *lab) newRun(t trial, w way, name string) *run {
	return &run{trial: t, lab: l, way: w, name: name, steps: map[string]bool{}, reports: sets.New[string]()}
}

func (r *run) key() string { return r.way.Namespace + "/" + r.name }

// play submits the workflow, follows it until it is over, and then clears it away.
func (r *run) play() error {
	ctx := r.lab.t.Context()
	submitted, err := r.trial.workflow(r.name)
	if err != nil {
		return err
	}
	r.lab.runs.Store(r.key(), r)
	defer r.lab.runs.Delete(r.key())
	if r.workflow, err = r.way.Workflows.Create(ctx, submitted, metav1.CreateOptions{}); err != nil {
		return err
	}
	began, changed, versions := time.Now(), time.Now(), ""
	for time.Since(changed) < r.patience() && time.Since(began) < runLimit {
		time.Sleep(poll)
		if now := r.look(); now != versions {
			changed, versions = time.Now(), now
		}
		if r.shutdownAt.Load() == nil && r.atMoment(time.Since(changed)) {
			patch := fmt.Appendf(nil, `{"spec": {"shutdown": %q}}`, r.shutdown)
			if _, err := r.way.Workflows.Patch(ctx, r.name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return err
			}
			sent := time.Now()
			r.shutdownAt.Store(&sent)
		}
	}
	r.outcome = r.observe()
	return errors.Join(
		r.way.Workflows.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=" + r.name}),
		r.way.Pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: common.LabelKeyWorkflow + "=" + r.name}))
}

// look returns a text that changes whenever the objects do.
func (r *run) look() string {
	if object, found, _ := r.lab.workflows.GetStore().GetByKey(r.key()); found {
		r.workflow = object.(*wfv1.Workflow)
	}
	r.pods = r.lab.podsBy(byWorkflow, r.key())
	versions := sets.New(r.workflow.ResourceVersion)
	for _, pod := range r.pods {
		versions.Insert(pod.ResourceVersion)
	}
	return strings.Join(sets.List(versions), " ")
}

func (r *run) patience() time.Duration {
	undecided := func(pod *corev1.Pod) bool {
		isStep := metav1.HasAnnotation(pod.ObjectMeta, common.AnnotationKeyNodeID)
		return !ended(pod) || pod.DeletionTimestamp != nil || isStep && !testenv.LabelledCompleted(pod)
	}
	completed := r.workflow.Status.Phase.Completed()
	switch {
	case slices.ContainsFunc(r.pods, r.works), !completed && (len(r.sidecars) == 0 || r.isLate()):
		return quietWhenWorking
	case !completed, slices.ContainsFunc(r.pods, undecided):
		return quietWhenIdle
	case r.features.Has(podGC), len(r.workflow.Finalizers) > 0:
		return quietWithGC
	}
	return quietWhenDone
}

// atMoment waits for all that can go on without the held pod, so that each way is shut down in the same state.
func (r *run) atMoment(quiet time.Duration) bool {
	held := r.held.Load()
	if held == nil {
		return false
	}
	moving := func(pod *corev1.Pod) bool {
		node := r.workflow.Status.Nodes[pod.Annotations[common.AnnotationKeyNodeID]]
		if pod.Name == held.pod {
			return string(node.Phase) != string(r.moment.phase)
		}
		return !node.IsDaemoned() && (!ended(pod) || !node.Phase.Completed())
	}
	return quiet > 2*time.Second && !slices.ContainsFunc(r.pods, moving) || time.Since(held.at) > momentLimit
}
