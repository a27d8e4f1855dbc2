//go:build e2e

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	// One workflow in chainEvery is a link of one long chain of mutexes. The others have ended.
	chainEvery = 5
	// A quick command needs more turns than a list.
	statusTurns = 15
)

// readerOfAll may read all that status and report do.
func readerOfAll(e *testenv.Env) *testenv.Account {
	account := e.NewAccount(nil)
	rules := append(testenv.PodsweepRules(), testenv.Allow("namespaces", "list"))
	for _, resource := range []string{"persistentvolumeclaims", "jobs.batch", "replicasets.apps", "deployments.apps"} {
		rules = append(rules, testenv.Allow(resource, "list"))
	}
	account.Grant(metav1.NamespaceAll, append(rules, testenv.Allow("nodes", "list", "watch"), testenv.Allow("cronworkflows.argoproj.io", "list", "watch")))
	return account
}

// statusOfOne times podsweep status on a workflow of four pods, in turn with kubectl get of it and then of its pods.
func (b *bench) statusOfOne(e *testenv.Env, among string) {
	const name = "small"
	e.CreateSteps(testenv.StepOptions{Name: name, Count: 4}).Record(wfv1.WorkflowRunning)
	kubeconfig := "--kubeconfig=" + readerOfAll(e).Kubeconfig(nil)
	timed := func(want string, commands ...[]string) time.Duration {
		began, printed := time.Now(), ""
		for _, command := range commands {
			result := e.Run(command[0], append(command[1:], kubeconfig)...)
			b.must(result.Err())
			printed += result.Stdout
		}
		if !strings.Contains(printed, want) {
			b.Fatalf("%s printed no %q:\n%s", commands[0][0], want, printed)
		}
		return time.Since(began)
	}
	var gets, runs durations
	for range statusTurns {
		gets = append(gets, timed(name+"-3", []string{"kubectl", "get", "workflow", name}, []string{"kubectl", "get", "pods", "-l", argo.WorkflowLabel + "=" + name}))
		runs = append(runs, timed("Workflow "+name+" is working", []string{"podsweep", "status", "wf/" + name, "--argo-namespace", e.Namespace}))
	}
	what := "status wf/NAME " + among
	b.note(what, "%s, and kubectl get %s", brief(runs.median()), brief(gets.median()))
	b.atMost(what+", to kubectl get", ratio(runs.median(), gets.median()), 1.5, "x")
	e.Kubectl("delete", "workflow", name, "--cascade=foreground")
}

// podless turns the model of a workflow that has ended into the ith of many whose pods have gone.
func podless(model *wfv1.Workflow, namespace string, i int) *wfv1.Workflow {
	w := model.DeepCopy()
	w.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("podless-", i), ManagedFields: w.ManagedFields, CreationTimestamp: w.CreationTimestamp}
	if i%chainEvery != 0 {
		return w
	}
	mutex := func(i int) string { return fmt.Sprint(namespace, "/Mutex/m", i) }
	w.Status.Phase, w.Status.FinishedAt = wfv1.WorkflowRunning, metav1.Time{}
	w.Status.Synchronization = &wfv1.SynchronizationStatus{Mutex: &wfv1.MutexStatus{Holding: []wfv1.MutexHolding{{Mutex: mutex(i), Holder: namespace + "/" + w.Name}}}}
	node := wfv1.NodeStatus{ID: w.Name, Name: w.Name, DisplayName: w.Name, Type: wfv1.NodeTypeSuspend, Phase: wfv1.NodeRunning, StartedAt: w.Status.StartedAt}
	if i > 0 {
		node.Type, node.Phase = wfv1.NodeTypePod, wfv1.NodePending
		node.SynchronizationStatus = &wfv1.NodeSynchronizationStatus{Waiting: mutex(i - chainEvery)}
	}
	w.Status.Nodes[w.Name] = node
	return w
}

// checkChain fails unless the report has found the one root of the chain.
func (b *bench) checkChain(report string, podless int) (pods int) {
	var summary status.Summary
	b.must(json.Unmarshal([]byte(report), &summary))
	if want := (podless + chainEvery - 1) / chainEvery; len(summary.RootCauses) == 0 || summary.RootCauses[0].Count != 1 || summary.RootCauses[0].Workflows != want {
		b.Fatalf("report has the root causes %+v, and not one that holds up %d workflows", summary.RootCauses, want)
	}
	return summary.Total.Pods
}

// amongWorkflows adds workflows to those of the batches, times status and report, and takes them away again.
func (b *bench) amongWorkflows(e *testenv.Env, existing int) {
	extra := b.env()
	steps := extra.CreateSteps(testenv.StepOptions{Count: 4})
	model := steps.Record(wfv1.WorkflowSucceeded).Workflow
	extra.Kubectl("delete", "workflow", model.Name, "--cascade=foreground")
	var making errgroup.Group
	making.SetLimit(bareWorkers)
	for i := range b.allWorkflows - existing {
		making.Go(func() error {
			_, err := extra.Workflows.Create(b.Context(), podless(model, extra.Namespace, i), metav1.CreateOptions{})
			return err
		})
	}
	b.must(making.Wait())

	among := fmt.Sprintf("%d pods and %d workflows", b.all, b.allWorkflows)
	b.statusOfOne(e, "among "+among)
	account := readerOfAll(e)
	b.againstAList(b.all, "report -A on "+among, func() time.Duration { return b.bareList(b.all) + b.bareWorkflowList() }, func() int {
		result := e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: []string{"report", "-A", "--argo-namespace", e.Namespace, "--output=json"}})
		b.must(result.Err())
		return b.checkChain(result.Stdout, b.allWorkflows-existing)
	})
	b.must(extra.Workflows.DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// bareWorkflowList uses Argo's own client.
func (b *bench) bareWorkflowList() time.Duration {
	began, count := time.Now(), 0
	b.must(pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return b.cluster.Argo.ArgoprojV1alpha1().Workflows(metav1.NamespaceAll).List(ctx, options)
	}).EachListItem(b.Context(), metav1.ListOptions{}, func(runtime.Object) error {
		count++
		return nil
	}))
	if count < b.allWorkflows {
		b.Fatalf("the cluster has %d workflows, not %d", count, b.allWorkflows)
	}
	return time.Since(began)
}

// reportsOnCrowds has the proxy make up ten times the workflows that the cluster was given.
func (b *bench) reportsOnCrowds() {
	few := crowd{namespaces: 1, pods: b.all, podless: b.allWorkflows - b.all/b.perWorkflow}
	many := few
	many.podless += 9 * b.allWorkflows
	short, _ := b.reportOn(few)
	long, peak := b.reportOn(many)
	b.atMost("report -A on ten times the workflows: growth of the time", ratio(long, short), 12, "x")
	b.atMost("Its peak RSS", peak, 300, " MiB")
}

func (b *bench) reportOn(c crowd) (took time.Duration, peakMiB float64) {
	e := b.env()
	options := testenv.Options{Account: readerOfAll(e), Proxy: b.crowdProxy(e, c), Args: []string{"report", "-A", "--argo-namespace", e.Namespace, "--output=json"}}
	began := time.Now()
	report := e.SpawnPodsweep(options)
	for ; !report.Exited(); time.Sleep(10 * time.Millisecond) {
		// A process that has just exited has none.
		if peak, err := peakOf(report.PID()); err == nil {
			peakMiB = peak
		}
	}
	took = time.Since(began)
	if pods := b.checkChain(report.Output(), c.podless); pods != c.pods {
		b.Fatalf("report has %d pods, not %d", pods, c.pods)
	}
	b.note(fmt.Sprintf("report -A on %d made-up pods and %d workflows", c.pods, c.podless+c.pods/b.perWorkflow), "%s, peak %.0f MiB", brief(took), peakMiB)
	return took, peakMiB
}
