// Package deletion deletes the pods that a person asks for, and sees each delete
// through: it waits for the pod's UID to go, and enforces a shortened grace period.
package deletion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/executor"
)

// ErrNotFound means that a Request's workflow has no pods, and does not exist.
var ErrNotFound = errors.New("not found")

// DryRun says how far a rehearsal goes.
type DryRun string

// The kinds of dry run, as kubectl names them.
const (
	NoDryRun     DryRun = "none"
	ClientDryRun DryRun = "client"
	ServerDryRun DryRun = "server"
)

// Request says which pods to delete, and how.
type Request struct {
	// Namespace is empty for all, which only a Selector can search.
	Namespace string
	// Either Names is set, or one or both of Selector and Workflow.
	Names    []string
	Selector string
	// Workflow chooses the pods that Argo has made for the workflow of that name.
	Workflow string

	// Grace replaces each pod's own grace period, and is at least a second.
	Grace *time.Duration
	// Force ends the processes as far as it can, and then removes the object whatever still runs.
	Force bool
	// Unrecorded allows deleting a workflow pod whose result Argo has yet to record.
	Unrecorded bool
	// Kept allows deleting a pod that podsweep/keep covers, or may cover.
	Kept   bool
	DryRun DryRun
	// Timeout bounds the whole request. If zero, each pod has until a minute past its own deadline.
	Timeout time.Duration

	Exec    executor.Options
	Workers int
	QPS     float32
	Burst   int
}

// Outcome is what became of a pod.
type Outcome string

// The outcomes.
const (
	Deleted     Outcome = "Deleted"
	WouldDelete Outcome = "WouldDelete"
	NotFound    Outcome = "NotFound"
	// Refused means that the pod's result is not known to be recorded, or that it may have to be kept. Nothing was done to it.
	Refused Outcome = "Refused"
	// Failed means that the API server did not accept the delete.
	Failed Outcome = "Failed"
	// Remains means that the pod was still there when the wait ended.
	Remains Outcome = "Remains"
)

// Processes is what a pod's container statuses say of its processes.
type Processes string

// The states of a pod's processes.
const (
	ConfirmedGone Processes = "ConfirmedGone"
	Unconfirmed   Processes = "Unconfirmed"
)

// Result is the end of one pod's delete.
type Result struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
	Node      string    `json:"node,omitempty"`
	Outcome   Outcome   `json:"outcome"`
	// Kept is true if a refusal is for podsweep/keep.
	Kept bool `json:"kept,omitempty"`
	// Processes is set for each pod that a forced delete was sent for.
	Processes Processes `json:"processes,omitempty"`
	// Detail may hold text from the cluster.
	Detail string `json:"detail,omitempty"`
}

// Progress hears of a request as it runs. Calls may be concurrent.
type Progress interface {
	// Begin is called once, with the number of results to come.
	Begin(pods int)
	// Note tells what a pod is waiting for.
	Note(namespace, name, text string)
	Done(Result)
}

// batch is the state of one call of Run.
type batch struct {
	Request
	client   *kube.Client
	executor *executor.Executor
	pool     *pool.Pool[*call]
	progress Progress
}

// Run deletes the pods in parallel, and returns a result for each, by namespace
// and name. An error means that no pod was touched.
func Run(ctx context.Context, config *rest.Config, request Request, progress Progress) ([]Result, error) {
	if (len(request.Names) == 0) == (request.Selector+request.Workflow == "") {
		return nil, errors.New("a delete needs either names, or a selector or a workflow")
	}
	b, err := newBatch(config, request, progress)
	if err != nil {
		return nil, err
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.Timeout)
		defer cancel()
	}
	pods, missing, err := b.choose(ctx)
	if err != nil {
		return nil, err
	}

	progress.Begin(len(pods) + len(missing))
	var results []Result
	for _, name := range missing {
		result := Result{Namespace: request.Namespace, Name: name, Outcome: NotFound}
		progress.Done(result)
		results = append(results, result)
	}
	results = append(results, b.deleteAll(ctx, pods)...)
	slices.SortFunc(results, func(a, b Result) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return results, nil
}

func newBatch(config *rest.Config, request Request, progress Progress) (*batch, error) {
	client, err := kube.New(config, request.QPS, request.Burst)
	if err != nil {
		return nil, err
	}
	exec, err := client.Executor(request.Exec)
	if err != nil {
		return nil, err
	}
	return &batch{Request: request, client: client, executor: exec, pool: pool.New[*call](request.Workers), progress: progress}, nil
}

func (b *batch) choose(ctx context.Context) (pods []*pod, missing []string, err error) {
	if len(b.Names) > 0 {
		return kube.FindPods(ctx, b.client, b.Namespace, b.Names, readPod)
	}
	query := kube.Query{Namespace: b.Namespace, Labels: b.Selector}
	if b.Workflow != "" {
		query.Labels = strings.TrimSuffix(argo.WorkflowLabel+"="+b.Workflow+","+b.Selector, ",")
	}
	pods, _, err = kube.Pods(b.client, query, readPod).List(ctx)
	if err != nil || b.Workflow == "" {
		return pods, nil, err
	}
	// Users copy Argo's label to pods of their own.
	if pods = slices.DeleteFunc(pods, func(p *pod) bool { return p.Kind == argo.Foreign }); len(pods) > 0 {
		return pods, nil, nil
	}
	workflow, err := b.client.RefreshWorkflow(ctx, b.Namespace, b.Workflow, nil)
	if workflow == nil && err == nil {
		err = fmt.Errorf("workflow %s %w in namespace %s", b.Workflow, ErrNotFound, b.Namespace)
	}
	return nil, nil, err
}

func (b *batch) rehearsal() bool { return b.DryRun == ClientDryRun || b.DryRun == ServerDryRun }

func (b *batch) deleteAll(ctx context.Context, pods []*pod) []Result {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { b.pool.Run(ctx) })

	watches := newWatches(pods)
	if !b.rehearsal() {
		for _, w := range watches {
			source := kube.Pods(b.client, w.query(), w.reduce)
			background.Go(func() { source.Follow(ctx, w.handlers()) })
		}
	}

	guard := b.newGuard(ctx, pods)
	hosts := map[string]*host{}
	results := make([]Result, len(pods))
	var deletes sync.WaitGroup
	for i, p := range pods {
		if hosts[p.Host] == nil {
			hosts[p.Host] = &host{name: p.Host}
		}
		w := watches[p.Namespace]
		d := &podDelete{batch: b, chosen: p, tracked: w.pods[p.UID], listed: w.listed, guard: guard, host: hosts[p.Host]}
		deletes.Go(func() {
			results[i] = d.run(ctx)
			b.progress.Done(results[i])
		})
	}
	deletes.Wait()
	return results
}
