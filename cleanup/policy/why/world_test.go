package why

import (
	"encoding/json"
	"iter"
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const namespace = "ml"

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// cluster is a World of one namespace, in which everything happened at the epoch. Its pods get their real plans.
type cluster struct {
	t         require.TestingT
	now       time.Time
	setup     policy.Setup
	workflows []*argo.Workflow
	byName    map[string]*argo.Workflow
	pods      map[string][]*argo.Pod
	hosts     []*argo.Host
	// fleeting makes no doubt last. asked counts the questions about pods.
	fleeting bool
	asked    int
}

func newCluster(t require.TestingT) *cluster {
	return &cluster{t: t, now: epoch.Add(time.Hour), setup: policy.Setup{Policy: settings.Default().Policy}, byName: map[string]*argo.Workflow{}, pods: map[string][]*argo.Pod{}}
}

func (c *cluster) Workflows() iter.Seq[*argo.Workflow]     { return slices.Values(c.workflows) }
func (*cluster) Sees(name string) bool                     { return name == namespace }
func (*cluster) Frontier(w *argo.Workflow) *nodes.Frontier { return w.Course.Frontier }
func (c *cluster) Hosts() []*argo.Host                     { return c.hosts }
func (*cluster) Cron(_, _ string) *argo.Cron               { return nil }
func (*cluster) Deleted(string) bool                       { return false }
func (*cluster) Instance(string) (string, bool)            { return "", true }
func (c *cluster) Lasted(string, time.Duration) bool       { return !c.fleeting }

func (c *cluster) Pods(w *argo.Workflow) ([]*argo.Pod, bool) {
	c.asked++
	return c.pods[w.Name], true
}

func (c *cluster) PodsIn(string) (all []*argo.Pod) {
	for _, pods := range c.pods {
		all = append(all, pods...)
	}
	return all
}

func (c *cluster) Plan(pod *argo.Pod) (policy.Decision, policy.Burden) {
	facts := policy.Facts{Pod: pod, Seen: epoch, Workflow: c.byName[pod.Workflow]}
	d := policy.Foresee(facts, c.setup, c.now)
	return d, policy.Weigh(facts, d.Plan, c.now)
}

func (c *cluster) Host(name string) *argo.Host {
	if i := slices.IndexFunc(c.hosts, func(h *argo.Host) bool { return h.Name == name }); i >= 0 {
		return c.hosts[i]
	}
	return nil
}

// flow is a Running workflow while a test writes it. A step is named as in Argo, less the workflow's name.
type flow struct {
	wfv1.Workflow
	pods []*argo.Pod
}

func (c *cluster) add(name string, write func(*flow)) {
	f := &flow{}
	f.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(epoch)}
	f.Status = wfv1.WorkflowStatus{Phase: wfv1.WorkflowRunning, Nodes: wfv1.Nodes{}}
	write(f)
	data, err := json.Marshal(f.Workflow)
	require.NoError(c.t, err)
	w, text, err := argo.ReadWorkflow(data)
	require.NoError(c.t, err)
	require.Nil(c.t, text)
	c.workflows, c.byName[name], c.pods[name] = append(c.workflows, w), w, f.pods
}

func (f *flow) node(step string, node wfv1.NodeStatus) (id string) {
	node.Name, node.DisplayName, node.StartedAt = f.Name+step, step, metav1.NewTime(epoch)
	node.ID = f.NodeID(node.Name)
	f.Status.Nodes[node.ID] = node
	return node.ID
}

func (f *flow) locks() *wfv1.SemaphoreStatus {
	if f.Status.Synchronization == nil {
		f.Status.Synchronization = &wfv1.SynchronizationStatus{Semaphore: &wfv1.SemaphoreStatus{}}
	}
	return f.Status.Synchronization.Semaphore
}

func lockName(lock string) string { return namespace + "/ConfigMap/limits/" + lock }

func (f *flow) holds(step, lock string) {
	holder := namespace + "/" + f.Name
	if step != "" {
		holder += "/" + f.NodeID(f.Name+step)
	}
	f.locks().Holding = append(f.locks().Holding, wfv1.SemaphoreHolding{Semaphore: lockName(lock), Holders: []string{holder}})
}

// waits takes the lock's status as Argo's message has it, such as 0/1.
func (f *flow) waits(step, lock, status string) {
	f.locks()
	f.node(step, wfv1.NodeStatus{
		Type: wfv1.NodeTypePod, Phase: wfv1.NodePending, Message: "Waiting for " + lockName(lock) + " lock. Lock status: " + status,
		SynchronizationStatus: &wfv1.NodeSynchronizationStatus{Waiting: lockName(lock)},
	})
}

// works adds a pod whose main runs.
func (f *flow) works(step string) *argo.Pod {
	id := f.node(step, wfv1.NodeStatus{Type: wfv1.NodeTypePod, Phase: wfv1.NodeRunning})
	pod := &argo.Pod{
		Namespace: namespace, Name: id, UID: types.UID(id), Kind: argo.StepPod, Workflow: f.Name, WorkflowUID: f.UID, NodeID: id, Host: "host",
		Created: epoch, StatusWritten: epoch, Phase: corev1.PodRunning, Grace: 30 * time.Second,
		Containers: []argo.Container{{Name: "main", Role: argo.Main, State: argo.Running}},
	}
	f.pods = append(f.pods, pod)
	return pod
}

// heldBy adds a pod that has not started.
func (f *flow) heldBy(step string, held argo.Holdup) {
	pod := f.works(step)
	held.Since = epoch
	pod.Phase, pod.HeldBy, pod.Containers[0].State = corev1.PodPending, &held, argo.NotStarted
}

func (f *flow) cannotStart(step string) {
	f.heldBy(step, argo.Holdup{Stage: argo.Creating, Code: "InvalidImageName"})
}

func (c *cluster) explain() map[string]Verdict {
	byName := map[string]Verdict{}
	for _, v := range Explain(c.workflows, c, c.now) {
		byName[v.Name] = v
	}
	return byName
}

// expect takes for each workflow its state and reason, and the reason of its root.
func (c *cluster) expect(t *testing.T, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name, v := range c.explain() {
		got[name] = string(v.State) + " " + string(v.Reason) + " " + string(v.Root.Reason)
	}
	require.Equal(t, want, got)
}
