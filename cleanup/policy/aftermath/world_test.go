package aftermath

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	jobManifest   = "{apiVersion: batch/v1, kind: Job, metadata: {%s}}"
	childManifest = "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: it}}"
	// cutMinute is when the parent is terminated. Steps begin at minute 1.
	cutMinute = 60
)

func minute(n float64) metav1.Time {
	return metav1.NewTime(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(n * float64(time.Minute))))
}

// world is a terminated workflow. By default its one step was waiting for its one Job, which is named it.
type world struct {
	parent    wfv1.Workflow
	jobs      []*batchv1.Job
	children  []*wfv1.Workflow
	namespace *team.Namespace
	denied    bool
	demanded  bool
	setup     policy.Setup
}

func newWorld() *world {
	w := &world{setup: policy.Setup{Policy: settings.Default().Policy}}
	w.setup.StopOwned = true
	cut := minute(cutMinute)
	w.parent.ObjectMeta = metav1.ObjectMeta{Namespace: "data", Name: "parent", UID: "parent", CreationTimestamp: minute(0), ManagedFields: []metav1.ManagedFieldsEntry{
		{Time: &cut, FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:spec":{"f:shutdown":{}}}`)}},
	}}
	w.parent.Spec.Shutdown = wfv1.ShutdownStrategyTerminate
	w.parent.Status = wfv1.WorkflowStatus{Phase: wfv1.WorkflowFailed, StartedAt: minute(0), FinishedAt: cut, Nodes: wfv1.Nodes{}}
	w.addStep("first", fmt.Sprintf(jobManifest, "name: it"))
	w.addJob("it")
	return w
}

func (w *world) addStep(name, manifest string, changes ...func(*wfv1.NodeStatus)) {
	w.parent.Spec.Templates = append(w.parent.Spec.Templates, wfv1.Template{Name: name, Resource: &wfv1.ResourceTemplate{
		Action: "create", SetOwnerReference: true, SuccessCondition: "status.succeeded > 0", FailureCondition: "status.failed > 2", Manifest: manifest,
	}})
	w.parent.Status.Nodes[name] = wfv1.NodeStatus{
		DisplayName: name, Type: wfv1.NodeTypePod, TemplateName: name, TemplateScope: "local/parent", Phase: wfv1.NodeFailed, StartedAt: minute(1), FinishedAt: minute(cutMinute),
	}
	w.node(name, changes...)
}

func (w *world) node(name string, changes ...func(*wfv1.NodeStatus)) {
	node := w.parent.Status.Nodes[name]
	for _, change := range changes {
		change(&node)
	}
	w.parent.Status.Nodes[name] = node
}

// resource is that of the step that was added last.
func (w *world) resource() *wfv1.ResourceTemplate {
	return w.parent.Spec.Templates[len(w.parent.Spec.Templates)-1].Resource
}

func succeeded(node *wfv1.NodeStatus) { node.Phase, node.FinishedAt = wfv1.NodeSucceeded, minute(30) }

func failedWith(message string) func(*wfv1.NodeStatus) {
	return func(node *wfv1.NodeStatus) { node.Message, node.FinishedAt = message, minute(30) }
}

func ownedMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "data", Name: name, UID: types.UID(name), CreationTimestamp: minute(2), OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: "parent", UID: "parent"},
	}}
}

func (w *world) addJob(name string) *batchv1.Job {
	w.jobs = append(w.jobs, &batchv1.Job{ObjectMeta: ownedMeta(name)})
	return w.jobs[len(w.jobs)-1]
}

func (w *world) job() *batchv1.Job { return w.jobs[0] }

// generated has the Job get its name from a prefix, and adds a second step with the same manifest.
func (w *world) generated(second ...func(*wfv1.NodeStatus)) {
	w.resource().Manifest, w.job().GenerateName = fmt.Sprintf(jobManifest, "generateName: i"), "i"
	if len(second) > 0 {
		w.addStep("second", w.resource().Manifest, second...)
	}
}

// child puts a workflow in the Job's place.
func (w *world) child() *wfv1.Workflow {
	w.resource().Manifest, w.resource().SuccessCondition = childManifest, "status.phase == Succeeded"
	w.jobs, w.children = nil, []*wfv1.Workflow{{ObjectMeta: ownedMeta("it"), Status: wfv1.WorkflowStatus{Phase: wfv1.WorkflowRunning}}}
	return w.children[0]
}

func annotate(meta *metav1.ObjectMeta, key, value string) {
	metav1.SetMetaDataAnnotation(meta, key, value)
}

func (w *world) annotateNamespace(key, value string) {
	w.namespace = &team.Namespace{Team: team.ReadOwner(&metav1.ObjectMeta{Annotations: map[string]string{key: value}})}
}

func read(t testing.TB, workflow *wfv1.Workflow) (*argo.Workflow, json.RawMessage) {
	t.Helper()
	data, err := json.Marshal(workflow)
	require.NoError(t, err)
	facts, _, err := argo.ReadWorkflow(data)
	require.NoError(t, err)
	return facts, data
}

func (w *world) read(t testing.TB) (Case, *Index) {
	t.Helper()
	c, index := NewCase(read(t, &w.parent)), NewIndex()
	c.Namespace, c.NamespaceDenied, c.Demanded = w.namespace, w.denied, w.demanded
	for _, job := range w.jobs {
		index.Add(owned.ReadJob(job))
	}
	for _, child := range w.children {
		facts, _ := read(t, child)
		index.Add(facts.Object())
	}
	return c, index
}

// gist is the reason, the action and the hold of the first object.
func (w *world) gist(t *testing.T) string {
	t.Helper()
	c, index := w.read(t)
	plans := c.Decide(index, w.setup)
	require.NotEmpty(t, plans)
	hold := map[policy.Hold]string{policy.HoldObserve: "Observed"}[plans[0].Hold] + string(plans[0].Hold.Reason())
	return strings.Join(strings.Fields(fmt.Sprintln(plans[0].Reason, plans[0].Action, hold)), " ")
}
