//go:build e2e

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	largeEvery = 10
	largeBytes = 1_000_000
	// bareWorkers is as many as tuned Argo has.
	bareWorkers = 32
)

// batch is a namespace of full-size, finished, unscheduled pods that are due to be labelled.
type batch struct {
	*bench
	env       *testenv.Env
	workflows []*testenv.Steps
	pods      []string
	bare      rest.Interface
}

// scale makes the pods once, for memory, report and gc.
func (b *bench) scale() {
	if b.has("report") {
		b.statusOfOne(b.env(), "alone")
	}
	small := b.newBatch(b.small)
	var few footprint
	if b.has("memory") {
		few = b.footprint(small)
	}
	smallBare, large, largeBare, stock := b.newBatch(b.small), b.newBatch(b.large), b.newBatch(b.large), b.newBatch(b.large)
	all := []*batch{small, smallBare, large, largeBare, stock}
	if b.has("memory") || b.has("report") {
		all = append(all, b.newBatch(b.all-b.backlogs()))
	}
	if b.has("report") {
		existing := 0
		for _, s := range all {
			existing += len(s.workflows)
		}
		b.survey(small.env)
		b.amongWorkflows(large.env, existing)
	}
	if b.has("memory") {
		b.judgeMemory(few, b.footprint(all...))
	}
	if b.has("gc") {
		b.gc(small, smallBare, large, largeBare, stock)
	}
}

func (b *bench) newBatch(count int) *batch {
	began := time.Now()
	s := &batch{bench: b, env: b.env()}
	// The admin would skip authorization, and under its user agent a write would add no field manager.
	config := rest.CopyConfig(b.cluster.Config)
	config.BearerToken, config.UserAgent = s.env.NewAccount(testenv.PodsweepRules()).Token, "bare"
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(config)
	b.must(err)
	s.bare = client.CoreV1().RESTClient()

	for len(s.pods) < count {
		steps := s.env.CreateSteps(testenv.StepOptions{Count: min(b.perWorkflow, count-len(s.pods))})
		for _, pod := range steps.Pods {
			s.pods = append(s.pods, pod.Name)
			// Record needs no more, and whole pods would make this process's garbage collector a rival for the CPU.
			pod.Spec.Reset()
			pod.ManagedFields = nil
		}
		s.workflows = append(s.workflows, steps)
	}
	for i, steps := range s.workflows {
		if i%largeEvery == 0 {
			steps.Record(wfv1.WorkflowSucceeded, b.enlarge)
		} else {
			steps.Record(wfv1.WorkflowSucceeded)
		}
	}
	b.Logf("made %d pods in %s", count, brief(time.Since(began)))
	return s
}

// enlarge adds the nodes of steps whose pods have gone. podsweep has to read those, unlike padding.
func (b *bench) enlarge(w *wfv1.Workflow) {
	for {
		text, err := json.Marshal(w)
		b.must(err)
		if len(text) >= largeBytes {
			return
		}
		const mostNodeBytes = 500
		for range 1 + (largeBytes-len(text))/mostNodeBytes {
			id := fmt.Sprint(w.Name, "-earlier-", len(w.Status.Nodes))
			w.Status.Nodes[id] = wfv1.NodeStatus{
				ID: id, Name: id, DisplayName: id, Type: wfv1.NodeTypePod, Phase: wfv1.NodeSucceeded, TemplateName: w.Spec.Entrypoint,
				StartedAt: w.Status.StartedAt, FinishedAt: w.Status.FinishedAt, Outputs: &wfv1.Outputs{ExitCode: ptr.To("0")},
			}
			w.Status.TaskResultsCompletionStatus[id] = true
		}
	}
}

// patchWorkflows applies a merge patch to every nth workflow.
func (s *batch) patchWorkflows(every int, patch string) {
	for i := 0; i < len(s.workflows); i += every {
		s.must(s.cluster.Argo.ArgoprojV1alpha1().RESTClient().Patch(types.MergePatchType).Namespace(s.env.Namespace).
			Resource("workflows").Name(s.workflows[i].Workflow.Name).Body([]byte(patch)).Do(s.Context()).Error())
	}
}

// unlabel undoes what a cleaner has labelled, so that the next has the whole backlog.
func (s *batch) unlabel() {
	list, err := s.env.Pods.List(s.Context(), metav1.ListOptions{LabelSelector: argo.CompletedLabel + "=true"})
	s.must(err)
	var names []string
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	s.bareLabel(names, "false")
}

func (s *batch) bareLabel(names []string, value string) {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, argo.CompletedLabel, value)
	s.inParallel(names, func(string) *rest.Request { return s.bare.Patch(types.MergePatchType).Body(patch) })
}

func (s *batch) bareDelete() {
	s.inParallel(s.pods, func(string) *rest.Request { return s.bare.Delete() })
}

// inParallel is the bare client. It has the names already, and it watches, checks and decodes nothing.
func (s *batch) inParallel(names []string, request func(name string) *rest.Request) {
	ctx, cancel := context.WithTimeout(s.Context(), s.env.Timeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(bareWorkers)
	for _, name := range names {
		group.Go(func() error {
			return request(name).Namespace(s.env.Namespace).Resource("pods").Name(name).Do(ctx).Error()
		})
	}
	s.must(group.Wait())
}
