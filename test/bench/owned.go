//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	// Each team has a namespace. A tenth of its pods are Argo's, and the others come in tens.
	podsOfATeam = 1000
	podsOfAnApp = 10
)

// amongOtherPods times report where nine pods in ten are not Argo's: in a small cluster, and once that has grown.
func (b *bench) amongOtherPods() {
	e := b.env()
	account, teams := readerOfAll(e), 0
	var last *wfv1.Workflow
	for _, pods := range []int{b.small, b.all} {
		for ; teams*podsOfATeam < pods; teams++ {
			last = b.addTeam()
		}
		all := teams * podsOfATeam
		b.againstAList(all, fmt.Sprintf("report -A on %d pods, a tenth of them Argo's", all), func() time.Duration { return b.bareListOf("", all) }, func() int {
			result := e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: []string{"report", "-A", "--argo-namespace", e.Namespace, "--output=json"}})
			b.must(result.Err())
			var summary status.Summary
			b.must(json.Unmarshal([]byte(result.Stdout), &summary))
			if left := summary.LeftRunning; left.Incomplete || left.Pods != teams*podsOfAnApp || left.Work[0].Origin != "CutOff" {
				b.Fatalf("report has not found the Job of each of %d teams: %+v\n%s", teams, left, result.Stderr)
			}
			return 10 * summary.Total.Pods
		})
	}
	var gets, runs durations
	for range statusTurns {
		began := time.Now()
		b.must(e.Run("kubectl", "get", "pods", "--namespace", last.Namespace).Err())
		gets, began = append(gets, time.Since(began)), time.Now()
		result := e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: []string{"status", "wf/" + last.Name, "-n", last.Namespace, "--argo-namespace", e.Namespace}})
		if runs = append(runs, time.Since(began)); !strings.Contains(result.Stdout, "CUT OFF") {
			b.Fatalf("status has not found the Job:\n%s%s", result.Stdout, result.Stderr)
		}
	}
	b.note("status wf/NAME of a terminated one", "%s, and kubectl get of its namespace's pods %s", brief(runs.median()), brief(gets.median()))
}

// addTeam makes a terminated workflow whose Job has ten pods, and Deployments for the rest. The pods are as large as a step's.
// No owner is a controller of its pods, so Kubernetes leaves them as they are.
func (b *bench) addTeam() *wfv1.Workflow {
	e := b.env()
	steps := e.CreateSteps(testenv.StepOptions{Count: podsOfATeam / 10}).Record(wfv1.WorkflowFailed, waitingForJobs(1), terminated)
	owners := []metav1.OwnerReference{ownerOf(b.createJobs(e, steps.Workflow, 1)[0], "batch/v1", "Job")}
	apps := b.cluster.Kube.AppsV1()
	for i := 1; i < podsOfATeam*9/10/podsOfAnApp; i++ {
		meta, none := metav1.ObjectMeta{Name: fmt.Sprint("app-", i)}, ptr.To[int32](0)
		labels := map[string]string{"app": meta.Name}
		selector, template := &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: plainPod()}
		deployment, err := apps.Deployments(e.Namespace).Create(b.Context(),
			&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: none, Paused: true, Selector: selector, Template: template}}, metav1.CreateOptions{})
		b.must(err)
		meta.OwnerReferences = []metav1.OwnerReference{ownerOf(deployment, "apps/v1", "Deployment")}
		set, err := apps.ReplicaSets(e.Namespace).Create(b.Context(),
			&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: none, Selector: selector, Template: template}}, metav1.CreateOptions{})
		b.must(err)
		owners = append(owners, ownerOf(set, "apps/v1", "ReplicaSet"))
	}
	e.CreateUnscheduled(len(owners)*podsOfAnApp, func(i int) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("other-", i), OwnerReferences: owners[i/podsOfAnApp:][:1]}, Spec: steps.Pods[0].Spec}
	})
	return steps.Workflow
}

func plainPod() corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: cluster.SidecarImage}}}
}

func ownerOf(o metav1.Object, apiVersion, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: o.GetName(), UID: o.GetUID()}
}

// waitingForJobs adds steps that are failing as they wait for a Job each.
func waitingForJobs(count int) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		w.Spec.Templates = append(w.Spec.Templates, wfv1.Template{Name: "job", Resource: &wfv1.ResourceTemplate{
			Action: "create", SetOwnerReference: true, SuccessCondition: "status.succeeded > 0",
			Manifest: "{apiVersion: batch/v1, kind: Job, metadata: {generateName: '{{workflow.name}}-'}}",
		}})
		for i := range count {
			id := fmt.Sprint("job-", i)
			w.Status.Nodes[id] = wfv1.NodeStatus{
				ID: id, DisplayName: id, Type: wfv1.NodeTypePod, TemplateName: "job", Phase: wfv1.NodeFailed, StartedAt: metav1.Now(), FinishedAt: metav1.Now(),
				Message: "workflow shutdown with strategy:  Terminate",
			}
		}
	}
}

func terminated(w *wfv1.Workflow) {
	w.Spec.Shutdown, w.Status.Phase, w.Status.FinishedAt = wfv1.ShutdownStrategyTerminate, wfv1.WorkflowFailed, metav1.Now()
}

// createJobs makes Jobs that start no pod.
func (b *bench) createJobs(e *testenv.Env, parent *wfv1.Workflow, count int) (jobs []*batchv1.Job) {
	spec := plainPod()
	spec.RestartPolicy = corev1.RestartPolicyNever
	for range count {
		job, err := b.cluster.Kube.BatchV1().Jobs(e.Namespace).Create(b.Context(), &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{GenerateName: parent.Name + "-", OwnerReferences: []metav1.OwnerReference{ownerOf(parent, "argoproj.io/v1alpha1", "Workflow")}},
			Spec:       batchv1.JobSpec{Parallelism: ptr.To[int32](0), Template: corev1.PodTemplateSpec{Spec: spec}},
		}, metav1.CreateOptions{})
		b.must(err)
		jobs = append(jobs, job)
	}
	return jobs
}

// stopsOfOwned times each way to suspend a workflow's Jobs, from the workflow's end until all their statuses confirm it.
func (b *bench) stopsOfOwned() {
	rules := append(testenv.PodsweepRules(), testenv.Allow("jobs.batch", "list", "watch", "patch"), testenv.Allow("workflows.argoproj.io", "patch"))
	for _, count := range []int{5, 80} {
		timed := func(prepare func(*testenv.Env) (stop func(parent string, jobs []*batchv1.Job))) time.Duration {
			var took durations
			e := b.env()
			stop := prepare(e)
			for range b.rounds {
				steps := e.CreateSteps(testenv.StepOptions{Small: true}).Record(wfv1.WorkflowRunning, waitingForJobs(count))
				jobs := b.createJobs(e, steps.Workflow, count)
				// The rate limit has its burst back, and the Job controller is idle.
				time.Sleep(3 * time.Second)
				steps.Record(wfv1.WorkflowFailed, waitingForJobs(count), terminated)
				began := time.Now()
				stop(steps.Workflow.Name, jobs)
				b.awaitSuspended(e)
				took = append(took, time.Since(began))
			}
			return took.median()
		}
		bare := timed(func(e *testenv.Env) func(string, []*batchv1.Job) {
			return func(_ string, jobs []*batchv1.Job) { b.suspendBare(e, jobs) }
		})
		command := timed(func(e *testenv.Env) func(string, []*batchv1.Job) {
			account := e.NewAccount(rules)
			return func(parent string, _ []*batchv1.Job) {
				b.must(e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: []string{"stop", "wf/" + parent, "--owned"}}).Err())
			}
		})
		controller := timed(func(e *testenv.Env) func(string, []*batchv1.Job) {
			e.StartPodsweepWith(testenv.Options{Account: e.NewAccount(rules), Direct: true, Args: []string{"--stop-owned"}})
			return func(string, []*batchv1.Job) {}
		})
		b.note(fmt.Sprintf("Suspending %d Jobs", count), "stop --owned %s, run --stop-owned %s, and a bare client %s", brief(command), brief(controller), brief(bare))
	}
}

func (b *bench) suspendBare(e *testenv.Env, jobs []*batchv1.Job) {
	var patching errgroup.Group
	patching.SetLimit(bareWorkers)
	for _, job := range jobs {
		patching.Go(func() error {
			_, err := b.cluster.Kube.BatchV1().Jobs(e.Namespace).Patch(b.Context(), job.Name, types.MergePatchType, []byte(`{"spec": {"suspend": true}}`), metav1.PatchOptions{})
			return err
		})
	}
	b.must(patching.Wait())
}

func (b *bench) awaitSuspended(e *testenv.Env) {
	e.Await("the Jobs to be suspended", func() bool {
		// Await's own pauses are too long for this clock.
		for range 100 {
			jobs, err := b.cluster.Kube.BatchV1().Jobs(e.Namespace).List(b.Context(), metav1.ListOptions{})
			b.must(err)
			if !slices.ContainsFunc(jobs.Items, func(job batchv1.Job) bool { return len(job.Status.Conditions) == 0 }) {
				return true
			}
			time.Sleep(20 * time.Millisecond)
		}
		return false
	})
}
