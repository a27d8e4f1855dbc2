//go:build e2e

package differential

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// way is one of the set-ups that are compared.
type way struct {
	name                   string
	podsweep               bool
	argoArgs, podsweepArgs []string
	// faulty plants a fault in it.
	faulty bool
}

// The controls check the test itself, and run no podsweep.
const (
	argoControl    = "argo"
	plantedControl = "planted"
)

// chooseWays puts Argo alone first.
func chooseWays(t *testing.T) []way {
	alone := way{name: "Argo alone"}
	switch {
	case *argoOnly:
		return []way{alone}
	case *control == argoControl:
		return []way{alone, {name: "Argo again"}}
	case *control == plantedControl:
		return []way{alone, {name: "Argo with a planted fault", faulty: true}}
	}
	require.Empty(t, *control, "-control takes %s or %s", argoControl, plantedControl)
	return []way{
		alone,
		{name: "podsweep beside Argo", podsweep: true},
		{name: "podsweep in place of Argo's workers", podsweep: true, argoArgs: []string{"--pod-cleanup-workers=0"}, podsweepArgs: []string{"--claims=false"}},
	}
}

// stage has a namespace for each way, whose controllers serve all the workflows that run that way at one pace.
type stage struct {
	// requeue is how long after a change Argo looks at a workflow.
	requeue  time.Duration
	envs     []*testenv.Env
	verdicts map[*testenv.Env]*testenv.Process
	// seats bounds the rounds under way. A cluster that has fallen behind starts no pods, and so looks idle:
	// without a bound it would get every trial at once.
	seats chan struct{}
}

// lab is what the runs share.
type lab struct {
	t               *testing.T
	ways            []way
	fast, real      *stage
	pods, workflows cache.SharedIndexInformer
	// runs maps the namespace and name of a workflow to its *run.
	runs   sync.Map
	serial atomic.Int32
	door   sync.Mutex

	webhooks []*testenv.Process

	podsCreated, finished, verdicts atomic.Int32
}

const (
	byWorkflow = "workflow"
	byNode     = "node"
	poll       = 250 * time.Millisecond
)

func newLab(t *testing.T, templates library) *lab {
	l := &lab{t: t, ways: chooseWays(t)}
	loadStandIns(t)
	l.watch()
	l.serveLedger()
	for key, spec := range templates {
		if key.cluster {
			_, err := shared.Argo.ArgoprojV1alpha1().ClusterWorkflowTemplates().Create(t.Context(),
				&wfv1.ClusterWorkflowTemplate{ObjectMeta: metav1.ObjectMeta{Name: key.name}, Spec: withStandIns(spec)}, metav1.CreateOptions{})
			require.NoError(t, err)
		}
	}
	l.fast = l.newStage(time.Second, 16, templates)
	// At Argo's own pace a run is mostly idle, so more of them fit.
	l.real = l.newStage(10*time.Second, 32, templates)
	for _, e := range l.real.envs {
		e.DeletePatchedPodsWith(deleterLabel)
	}
	return l
}

func (l *lab) stageOf(t trial) *stage {
	if t.atRealPace() {
		return l.real
	}
	return l.fast
}

func (l *lab) newStage(requeue time.Duration, seats int, templates library) *stage {
	s := &stage{requeue: requeue, seats: make(chan struct{}, seats), verdicts: map[*testenv.Env]*testenv.Process{}}
	for _, w := range l.ways {
		e := l.startArgo(templates, requeue, w.argoArgs)
		l.t.Logf("%s, with a requeue time of %s: namespace %s", w.name, requeue, e.Namespace)
		if w.podsweep {
			e.StartPodsweepWith(testenv.Options{Direct: true, Args: append([]string{fmt.Sprintf("--unknown-sidecar-wait=%ds", shellLessWait)}, w.podsweepArgs...)})
		}
		if w.podsweep && *webhook {
			l.webhooks = append(l.webhooks, e.StartWebhook())
		}
		s.envs, s.verdicts[e] = append(s.envs, e), watchVerdicts(e)
	}
	return s
}

// checkWebhooks fails a run in which a webhook had no effect.
func (l *lab) checkWebhooks() {
	for _, webhook := range l.webhooks {
		const reviews = "podsweep_webhook_reviews_total"
		// One pod was the probe at its start.
		moved := webhook.Metric(reviews, "outcome=moved") - 1
		l.t.Logf("the webhook moved sidecars in %.0f pods", moved)
		assert.True(l.t, moved > 0 || *undisturbed, "the webhook moves sidecars")
		assert.Zero(l.t, webhook.Metric(reviews, "outcome=failed"))
	}
}

func loadStandIns(t *testing.T) {
	busybox, err := exec.LookPath("busybox")
	require.NoError(t, err)
	applets := cluster.Run(exec.CommandContext(t.Context(), busybox, "--list"))
	require.NoError(t, applets.Err())
	scripts, err := filepath.Glob("testdata/bin/*")
	require.NoError(t, err)

	image := cluster.Image{Name: standInImage, Entrypoint: []string{"/bin/true"}, Links: map[string]string{}, Files: map[string]string{
		"/bin/busybox": busybox,
		"/argoexec":    filepath.Join(shared.Programs.Argo, "argoexec"),
		"/argosay":     filepath.Join(shared.Programs.ArgoSource, "test/e2e/images/argosay/v2/argosay"),
	}}
	for _, script := range scripts {
		image.Files["/bin/"+filepath.Base(script)] = script
	}
	for _, applet := range strings.Fields(applets.Stdout) {
		image.Links["/bin/"+applet] = "busybox"
	}
	maps.Copy(image.Links, map[string]string{"/bin/influxdb": "nginx", "/bin/python3": "python"})
	maps.DeleteFunc(image.Links, func(path, _ string) bool { return image.Files[path] != "" })
	require.NoError(t, shared.LoadImage(t.Context(), image))
}

func (l *lab) startArgo(templates library, requeue time.Duration, args []string) *testenv.Env {
	t, e := l.t, testenv.New(l.t, shared)
	for key, spec := range templates {
		if !key.cluster {
			_, err := shared.Argo.ArgoprojV1alpha1().WorkflowTemplates(e.Namespace).Create(t.Context(),
				&wfv1.WorkflowTemplate{ObjectMeta: metav1.ObjectMeta{Name: key.name}, Spec: withStandIns(spec)}, metav1.CreateOptions{})
			require.NoError(t, err)
		}
	}
	e.Kubectl("create", "--filename", "testdata/namespace.yaml")
	account := e.NewAccount(e.ArgoRules())
	account.Grant(metav1.NamespaceAll, testenv.Rules{testenv.Allow("clusterworkflowtemplates.argoproj.io", "get", "list", "watch")})
	e.StartArgoWith(testenv.ArgoOptions{
		Options: testenv.Options{
			Account: account, Direct: true,
			Args: append([]string{"--executor-image", standInImage, "--qps=200", "--burst=400"}, args...),
			// By default Argo waits two minutes for the outputs of a pod that it has deleted.
			Env: []string{"RECENTLY_DELETED_POD_DURATION=5s", "GOGC=300", "DEFAULT_REQUEUE_TIME=" + requeue.String()},
		},
		Config: map[string]string{
			"podGCDeleteDelayDuration": "1s",
			"images":                   `{"` + standInImage + `": {entrypoint: [/bin/true]}}`,
			"nodeEvents":               "{enabled: false}",
		},
	})
	return e
}

func (l *lab) watch() {
	index := func(key func(*corev1.Pod) string) cache.IndexFunc {
		return func(object any) ([]string, error) {
			pod := object.(*corev1.Pod)
			return []string{pod.Namespace + "/" + key(pod)}, nil
		}
	}
	l.pods = cache.NewSharedIndexInformer(
		cache.NewListWatchFromClient(shared.Kube.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything()), &corev1.Pod{}, 0,
		cache.Indexers{
			byWorkflow: index(func(pod *corev1.Pod) string { return pod.Labels[common.LabelKeyWorkflow] }),
			byNode:     index(func(pod *corev1.Pod) string { return pod.Annotations[common.AnnotationKeyNodeID] }),
		})
	_, err := l.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { l.podsCreated.Add(1) },
		UpdateFunc: func(before, after any) {
			pod := after.(*corev1.Pod)
			if r := l.runOf(pod); r != nil && testenv.ImageChanged(before.(*corev1.Pod), pod) {
				r.countPatch(pod)
			}
		},
	})
	require.NoError(l.t, err)
	l.workflows = cache.NewSharedIndexInformer(
		cache.NewListWatchFromClient(shared.Argo.ArgoprojV1alpha1().RESTClient(), "workflows", metav1.NamespaceAll, fields.Everything()), &wfv1.Workflow{}, 0, nil)
	go l.pods.RunWithContext(l.t.Context())
	go l.workflows.RunWithContext(l.t.Context())
	require.True(l.t, cache.WaitForCacheSync(l.t.Context().Done(), l.pods.HasSynced, l.workflows.HasSynced))
}

func (l *lab) podsBy(index, key string) (pods []*corev1.Pod) {
	objects, _ := l.pods.GetIndexer().ByIndex(index, key) // The index exists.
	for _, object := range objects {
		pods = append(pods, object.(*corev1.Pod))
	}
	return pods
}

// runOf is nil for a pod of a workflow that a resource step created, or whose run is over.
func (l *lab) runOf(pod *corev1.Pod) *run {
	value, _ := l.runs.Load(pod.Namespace + "/" + pod.Labels[common.LabelKeyWorkflow])
	r, _ := value.(*run)
	return r
}

// admit lets one round start at a time, and only while few pods are starting. That keeps the CPU busy and every wait short.
// Runs that hang or are held cost nothing but their seat. It returns false, at once, when the round is no longer wanted.
func (l *lab) admit(s *stage, wanted func() bool) bool {
	s.seats <- struct{}{}
	l.door.Lock()
	defer l.door.Unlock()
	if wanted() {
		// The last round's pods take a moment to show.
		time.Sleep(2 * poll)
	}
	for wanted() {
		if l.starting() < *startingPods {
			return true
		}
		time.Sleep(poll)
	}
	<-s.seats
	return false
}

func (l *lab) starting() (count int) {
	// A pod that has been Pending for this long waits for something other than the CPU.
	const stuck = 20 * time.Second
	for _, object := range l.pods.GetStore().List() {
		pod := object.(*corev1.Pod)
		if pod.Status.Phase == corev1.PodPending && time.Since(pod.CreationTimestamp.Time) < stuck && !l.runOf(pod).holds(pod) {
			count++
		}
	}
	return count
}

// await polls until done is true or the context ends.
func await(ctx context.Context, done func() bool) {
	for ctx.Err() == nil && !done() {
		time.Sleep(poll)
	}
}
