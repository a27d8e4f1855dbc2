//go:build e2e

package differential

import (
	"cmp"
	"errors"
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

// A run is over when neither its workflow nor its pods have changed for one of these. Argo's requeue time is added to the last two,
// for as long as the workflow has not completed.
const (
	quietWhenDone = time.Second
	// Pod GC comes after a delay.
	quietWithGC = 6 * time.Second
	// With only injected sidecars left, this is longer than any step of a stop. A late sidecar counts as working.
	quietWhenIdle    = 20 * time.Second
	quietWhenWorking = 45 * time.Second
)

const (
	// runLimit ends a run that never comes to rest, such as one that retries for ever.
	runLimit = 5 * time.Minute
	// momentLimit ends the wait for the other pods to come to rest before a shutdown. Two requeue times are added.
	momentLimit = 20 * time.Second
)

// run is one trial in one way.
type run struct {
	trial
	lab   *lab
	stage *stage
	env   *testenv.Env
	name  string

	held     atomic.Pointer[arrival]
	endingAt atomic.Pointer[time.Time]
	// nodeEndedAt is when the node of a pod whose status lags was seen to have ended.
	nodeEndedAt atomic.Pointer[time.Time]
	// faultAhead makes the next command fail before it starts.
	faultAhead atomic.Bool
	over       atomic.Bool

	mu sync.Mutex
	// steps has the nodes in which a command ran, and is true for exit handlers.
	steps   map[string]bool
	calls   []call
	reports sets.Set[string]
	patched sets.Set[types.UID]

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

func (l *lab) newRun(t trial, way int, name string) *run {
	s := l.stageOf(t)
	r := &run{
		trial: t, lab: l, stage: s, env: s.envs[way], name: name,
		steps: map[string]bool{}, reports: sets.New[string](), patched: sets.New[types.UID](),
	}
	r.faultAhead.Store(l.ways[way].faulty && dice(*seed, name).IntN(3) == 0)
	return r
}

func (r *run) key() string { return r.env.Namespace + "/" + r.name }

// play submits the workflow, follows it until it is over, and then clears it away.
func (r *run) play() error {
	ctx := r.lab.t.Context()
	submitted, err := r.trial.workflow(r.name)
	if err != nil {
		return err
	}
	defer r.over.Store(true)
	if r.lags() {
		r.holdUpload(ctx, submitted)
	}
	r.lab.runs.Store(r.key(), r)
	defer r.lab.runs.Delete(r.key())
	if r.workflow, err = r.env.Workflows.Create(ctx, submitted, metav1.CreateOptions{}); err != nil {
		return err
	}
	began, changed, versions := time.Now(), time.Now(), ""
	for time.Since(changed) < r.patience() && time.Since(began) < runLimit && !r.overdrawn() {
		time.Sleep(poll)
		if now := r.look(); now != versions {
			changed, versions = time.Now(), now
		}
		if r.endingAt.Load() == nil && r.atMoment(time.Since(changed)) {
			if _, err := r.env.Workflows.Patch(ctx, r.name, types.JSONPatchType, []byte(r.ending), metav1.PatchOptions{}); err != nil {
				return err
			}
			sent := time.Now()
			r.endingAt.Store(&sent)
		}
		if r.lags() {
			r.noteNodeEnd()
		}
	}
	r.outcome = r.observe()
	r.checkNeverStuck()
	if r.deleter != "" {
		r.outcome.reportedStuck, err = r.reportedStuck(ctx)
	}
	return errors.Join(err,
		r.env.Workflows.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=" + r.name}),
		r.env.Pods.DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{LabelSelector: common.LabelKeyWorkflow + "=" + r.name}))
}

// overdrawn ends a run that has done its harm, and might go on losing pods until runLimit.
func (r *run) overdrawn() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.deleter != "" && len(r.patched) > r.deleter.allowedPatches()
}

// latest is nil until the watch has seen the workflow.
func (r *run) latest() *wfv1.Workflow {
	object, _, _ := r.lab.workflows.GetStore().GetByKey(r.key())
	w, _ := object.(*wfv1.Workflow)
	return w
}

// look returns a text that changes whenever the objects do.
func (r *run) look() string {
	r.workflow = cmp.Or(r.latest(), r.workflow)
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
	requeue := r.stage.requeue
	if completed {
		requeue = 0
	}
	switch {
	case slices.ContainsFunc(r.pods, r.works), !completed && (len(r.sidecars) == 0 || r.isLate()):
		return quietWhenWorking + requeue
	case !completed, slices.ContainsFunc(r.pods, undecided):
		return quietWhenIdle + requeue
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
	if r.lags() {
		return r.uploadsUnseen()
	}
	rest := 2 * time.Second
	if r.features.Has(hooks) {
		// A hook that waits for a phase starts when Argo next looks.
		rest += r.stage.requeue
	}
	moving := func(pod *corev1.Pod) bool {
		node := r.workflow.Status.Nodes[pod.Annotations[common.AnnotationKeyNodeID]]
		if pod.Name == held.pod {
			return string(node.Phase) != string(r.moment.phase)
		}
		return !node.IsDaemoned() && (!ended(pod) || !node.Phase.Completed())
	}
	return quiet > rest && !slices.ContainsFunc(r.pods, moving) || time.Since(held.at) > momentLimit+2*r.stage.requeue
}
