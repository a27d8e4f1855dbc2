//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// ownedWrites matches the writes that --stop-owned adds.
var ownedWrites apiproxy.Match = func(r apiproxy.Request) bool {
	return apiproxy.Writes(r) && slices.Contains([]string{"jobs", "workflows", "trainers", "persistentvolumeclaims"}, r.Resource)
}

// owning is a namespace whose workflows may make Jobs and child workflows.
type owning struct {
	*testenv.Env
	t          *testing.T
	controller *testenv.Process
}

func newOwning(t *testing.T) owning {
	t.Helper()
	e := parallel(t)
	var rules testenv.Rules
	for _, resource := range []string{"jobs.batch", "workflows.argoproj.io", "trainers.podsweep.test"} {
		rules = append(rules, testenv.Allow(resource, "create", "get", "patch"))
	}
	e.DefaultAccount().Grant(e.Namespace, rules)
	e.Kubectl("create", "-f", "testdata/owned/maker.yaml")
	return owning{e, t, e.StartArgo()}
}

func stopOwnedRules() testenv.Rules {
	return append(testenv.PodsweepRules(), testenv.Allow("jobs.batch", "list", "watch", "patch"), testenv.Allow("workflows.argoproj.io", "patch"))
}

// startPodsweep has the rights to stop what a workflow owns, whatever its flags.
func (e owning) startPodsweep(args ...string) *testenv.Process {
	return e.StartPodsweepWith(testenv.Options{Account: e.NewAccount(stopOwnedRules()), Args: args})
}

func (e owning) job(name string) *batchv1.Job {
	job, err := e.Cluster.Kube.BatchV1().Jobs(e.Namespace).Get(e.t.Context(), name, metav1.GetOptions{})
	require.NoError(e.t, err)
	return job
}

func (e owning) suspended(job string) bool { return ptr.Deref(e.job(job).Spec.Suspend, false) }

func (e owning) jobPods(job string) []corev1.Pod {
	return listPods(e.t, e.Env, batchv1.JobNameLabel+"="+job)
}

// awaitJob returns the name of the Job's pod once that runs.
func (e owning) awaitJob(job string) (pod string) {
	e.Await("Job "+job+" to run", func() bool {
		pods := slices.DeleteFunc(e.jobPods(job), func(pod corev1.Pod) bool { return terminating(&pod) || !testenv.Running("main")(&pod) })
		if len(pods) > 0 {
			pod = pods[0].Name
		}
		return pod != ""
	})
	return pod
}

func (e owning) awaitSuspended(jobs ...string) {
	for _, job := range jobs {
		e.Await("Job "+job+" to be suspended, and its pods to go", func() bool { return e.suspended(job) && len(e.jobPods(job)) == 0 })
	}
}

// submitPair returns once the workflow's Job and its child run.
func (e owning) submitPair(name string, changes ...func(*wfv1.Workflow)) {
	e.Submit("testdata/owned/pair.yaml", append(changes, testenv.Named(name))...)
	e.awaitJob(name + "-job")
	e.AwaitPod(name+"-child", testenv.Running("main"))
}

// holdSuspension terminates a pair, and returns while podsweep's patch of its Job waits for open.
func (e owning) holdSuspension() (_ *testenv.Process, open func()) {
	podsweep := e.startPodsweep("--stop-owned")
	gate, open := apiproxy.Gate()
	patches := podsweep.Proxy.On(apiproxy.Is("patch", "jobs"), gate)
	e.submitPair("pair")
	e.terminate("pair")
	e.Await("the patch", func() bool { return patches.Held() > 0 })
	return podsweep, open
}

// argo runs Argo's own command.
func (e owning) argo(args ...string) {
	require.NoError(e.t, e.Run("argo", append(args, "--namespace", e.Namespace)...).Err())
}

func (e owning) terminate(names ...string) {
	e.argo(append([]string{"terminate"}, names...)...)
	for _, name := range names {
		e.awaitEnd(name)
	}
}

func (e owning) awaitEnd(name string) *wfv1.Workflow {
	return e.AwaitWorkflow(name, func(w *wfv1.Workflow) bool { return w.Status.Phase.Completed() })
}

// createJob makes a Job by hand, whose pod runs until it gets TERM.
func (e owning) createJob(name string, owners ...metav1.OwnerReference) *batchv1.Job {
	job, err := e.Cluster.Kube.BatchV1().Jobs(e.Namespace).Create(e.t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners},
		Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: idlePod()}},
	}, metav1.CreateOptions{})
	require.NoError(e.t, err)
	return job
}

func idlePod() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: cluster.SidecarImage}}}
}

// onlyStep is a change for parent.yaml.
func onlyStep(name string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		group := &w.Spec.Templates[0].Steps[0]
		group.Steps = slices.DeleteFunc(group.Steps, func(step wfv1.WorkflowStep) bool { return step.Name != name })
	}
}

func withWorkflowAnnotation(key, value string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) { metav1.SetMetaDataAnnotation(&w.ObjectMeta, key, value) }
}

// leftRunning takes the arguments of status or report, and returns each piece of work by its name too.
func (u *cliUser) leftRunning(args ...string) (all holdings.Holdings, work map[string]holdings.Work) {
	u.t.Helper()
	var document struct{ LeftRunning holdings.Holdings }
	require.NoError(u.t, json.Unmarshal([]byte(u.run(0, append(args, "-o", "json")...).Stdout), &document))
	work = map[string]holdings.Work{}
	for _, w := range document.LeftRunning.Work {
		work[w.Name] = w
	}
	return document.LeftRunning, work
}

// gistsOf has for each piece of work its origin, its reason and how many pods it runs.
func gistsOf(work map[string]holdings.Work) map[string]string {
	gists := map[string]string{}
	for name, w := range work {
		gists[name] = fmt.Sprint(w.Origin, " ", w.Reason, " ", len(w.Pods))
	}
	return gists
}
