//go:build e2e

package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// settle waits until nothing is wrong, and otherwise fails with what still is.
func (s *soak) settle(what string, wrong func() []string) {
	s.t.Helper()
	for deadline := time.Now().Add(s.Timeout); ; time.Sleep(500 * time.Millisecond) {
		problems := wrong()
		if len(problems) == 0 {
			return
		}
		if time.Now().After(deadline) {
			s.t.Errorf("%s, after %s:\n%s", what, s.Timeout, strings.Join(problems, "\n"))
			return
		}
	}
}

func (s *soak) listWorkflows() map[string]*wfv1.Workflow {
	list, err := s.Workflows.List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	byName := map[string]*wfv1.Workflow{}
	for i := range list.Items {
		byName[list.Items[i].Name] = &list.Items[i]
	}
	return byName
}

func (s *soak) listPods() []corev1.Pod {
	list, err := s.Pods.List(s.t.Context(), metav1.ListOptions{})
	require.NoError(s.t, err)
	return list.Items
}

// checkLeftovers waits for the cleanup to be complete.
func (s *soak) checkLeftovers() {
	ended := s.listWorkflows()
	s.settle("pods are left over", func() (problems []string) {
		for _, pod := range s.listPods() {
			if problem := leftover(&pod, ended[pod.Labels[common.LabelKeyWorkflow]]); problem != "" {
				problems = append(problems, pod.Name+" "+problem)
			}
		}
		return problems
	})
	// The runtime also knows of containers whose pods are gone.
	s.settle("containers are left running", func() []string {
		tasks := s.Run("ctr", "--address", cluster.ContainerdSocket, "--namespace", "k8s.io", "tasks", "list")
		if err := tasks.Err(); err != nil {
			return []string{err.Error()}
		}
		return slices.DeleteFunc(strings.Split(tasks.Stdout, "\n"), func(line string) bool { return !strings.Contains(line, "RUNNING") })
	})
}

func leftover(pod *corev1.Pod, w *wfv1.Workflow) string {
	switch phase := pod.Status.Phase; {
	case phase != corev1.PodSucceeded && phase != corev1.PodFailed:
		return "is " + string(phase)
	case collects(w, phase == corev1.PodSucceeded):
		return "has outlived podGC " + string(w.Spec.PodGC.Strategy)
	case pod.DeletionTimestamp != nil:
		return "is Terminating"
	case len(pod.Finalizers) > 0:
		return "has a finalizer"
	case !testenv.LabelledCompleted(pod):
		return "is not labelled completed"
	}
	return ""
}

// checkResults compares each workflow with its shape, and returns the number of pods that their nodes name.
func (s *soak) checkResults() (pods int) {
	ended, kept := s.listWorkflows(), sets.New[string]()
	for _, pod := range s.listPods() {
		kept.Insert(pod.Name)
	}
	for _, r := range s.load.runs {
		w, got := ended[r.workflow], steps{}
		for _, node := range w.Status.Nodes {
			if node.Type == wfv1.NodeTypePod || node.Type == wfv1.NodeTypeContainer {
				got[strings.TrimPrefix(node.DisplayName, w.Name)] = node.Phase
			}
			if node.Type != wfv1.NodeTypePod {
				continue
			}
			pods++
			s.checkOutputs(w, &node)
			if pod := podName(w, &node); !collects(w, node.Succeeded()) {
				assert.True(s.t, kept.Has(pod), "podGC %q keeps %s, but it is gone", w.Spec.PodGC.Strategy, pod)
			}
		}
		assert.Equal(s.t, r.phase, w.Status.Phase, "%s: %s", w.Name, w.Status.Message)
		assert.Equal(s.t, r.steps, got, "the steps of %s", w.Name)
	}
	return pods
}

func (s *soak) checkOutputs(w *wfv1.Workflow, node *wfv1.NodeStatus) {
	pod, template := podName(w, node), w.GetTemplateByName(node.TemplateName)
	stored := func(file string) string {
		content, found := s.Bucket.Object(w.Name + "/" + pod + "/" + file)
		assert.True(s.t, found, "%s of %s is lost", file, pod)
		return string(content)
	}
	for _, container := range template.ContainerSet.GetContainers() {
		stored(container.Name + ".log")
	}
	if template.Container != nil {
		assert.Contains(s.t, stored("main.log"), pod)
	}
	if template.Outputs.HasOutputs() {
		assert.Equal(s.t, pod, output(node, "name"))
		assert.Equal(s.t, pod+"\n", stored("name"))
		assert.NotNil(s.t, node.Outputs.GetArtifactByName("name"), "the artifact of %s is not in its node", pod)
	}
}

func output(node *wfv1.NodeStatus, name string) string {
	if node.Outputs == nil {
		return ""
	}
	for _, parameter := range node.Outputs.Parameters {
		if parameter.Name == name {
			return parameter.GetValue()
		}
	}
	return ""
}

// podWrites are all of podsweep's requests that can change a pod.
func podWrites(r apiproxy.Request) bool {
	return apiproxy.Writes(r) && strings.HasPrefix(r.Resource, "pods")
}

// boundTo returns the UID that a patch or a delete is bound to.
func (s *soak) boundTo(r apiproxy.Request) types.UID {
	var body struct{ Metadata, Preconditions struct{ UID types.UID } }
	require.NoError(s.t, json.Unmarshal(r.Body, &body), r.String())
	if r.Verb == "delete" {
		return body.Preconditions.UID
	}
	return body.Metadata.UID
}

// checkRequests goes through the record of what podsweep sent, and returns the number of successors that it covered.
func (s *soak) checkRequests() (successors int) {
	counts := map[string]int{}
	for _, request := range s.podsweep.Proxy.Requests(podWrites) {
		counts[request.Verb]++
		if request.Verb != "exec" {
			assert.NotEmpty(s.t, s.boundTo(request), "bound to no UID: %s", request)
		}
		for _, part := range []string{"finalizers", `"image"`} {
			if strings.Contains(string(request.Body), part) && !request.Query.Has("dryRun") {
				counts[part]++
			}
		}
	}
	s.t.Logf("podsweep sent %d execs, %d deletes and %d patches, of which %d removed a finalizer and %d were kubelet stops",
		counts["exec"], counts["delete"], counts["patch"], counts["finalizers"], counts[`"image"`])
	assert.Positive(s.t, counts["finalizers"], "no pod had Argo's finalizer")

	for _, r := range s.load.runs {
		if r.predecessor != "" {
			successors++
			s.checkSuccessor(r)
		}
	}
	return successors
}

// span is what the only step of a workflow says of itself. The times are Unix seconds.
type span struct {
	began, ended int64
	pod          types.UID
}

func (s *soak) span(w *wfv1.Workflow) (work span) {
	node := w.Status.Nodes[w.Name]
	_, err := fmt.Sscan(output(&node, "span"), &work.began, &work.ended, &work.pod)
	require.NoError(s.t, err, "the span of %s", w.Name)
	return work
}

// checkSuccessor allows no request for any later pod of the name until the step's work is done.
// The result alone would not show it: Argo replaces a pod that is deleted while Pending.
func (s *soak) checkSuccessor(r *run) {
	work := s.span(s.Workflow(r.workflow))
	assert.NotEqual(s.t, r.predecessor, work.pod, "%s has no successor", r.workflow)
	for _, request := range s.podsweep.Proxy.Requests(podWrites) {
		if request.Name != r.workflow || request.Time.Unix() >= work.ended {
			continue
		}
		if request.Verb == "exec" {
			// An exec names no UID: it reaches whichever pod is running.
			assert.Less(s.t, request.Time.Unix(), work.began, "a successor was signalled: %s", request)
		} else {
			assert.Equal(s.t, r.predecessor, s.boundTo(request), "a successor was touched: %s", request)
		}
	}
}

// checkBaseline compares podsweep with a new process, which has seen no fault and finds nothing to do.
func (s *soak) checkBaseline() {
	s.awaitWatches()
	fresh := s.startPodsweep()
	// One sample could catch the new process at a peak.
	const samples = 4
	var matches int
	var line string
	s.settle("goroutines and sockets are not at their baseline", func() []string {
		got, want := s.footprint(s.podsweep), s.footprint(fresh)
		line = fmt.Sprintf("podsweep has %+v, and a new process %+v", got, want)
		if matches++; got != want {
			matches = 0
		}
		if matches < samples {
			return []string{line}
		}
		return nil
	})
	s.t.Log(line)
	assert.Empty(s.t, fresh.Proxy.Requests(podWrites), "work was left undone")
	assert.Zero(s.t, s.podsweep.Metric("podsweep_stuck_pods"))
}

type footprint struct{ goroutines, sockets int }

func (s *soak) footprint(p *testenv.Process) footprint {
	f := footprint{goroutines: int(p.Metric("go_goroutines"))}
	dir := fmt.Sprintf("/proc/%d/fd", p.PID())
	descriptors, err := os.ReadDir(dir)
	require.NoError(s.t, err)
	for _, descriptor := range descriptors {
		// One that has been closed since is no socket.
		if target, _ := os.Readlink(filepath.Join(dir, descriptor.Name())); strings.HasPrefix(target, "socket:") {
			f.sockets++
		}
	}
	require.Positive(s.t, f.goroutines)
	require.Positive(s.t, f.sockets)
	return f
}
