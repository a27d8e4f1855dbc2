//go:build e2e

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/util/file"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/samples"
	"github.com/podsweep/podsweep/test/testenv"
)

// crowd is more than the test cluster can hold. The proxy makes up its lists, and the API server answers all else.
type crowd struct {
	namespaces int
	// The rest are for each namespace. Its pods are full-size, finished, and due to be labelled.
	pods    int
	padding int
	// extras is the number of further workflows that have these nodes, and one pod each.
	extras     int
	nodes      string
	extraPhase wfv1.WorkflowPhase
	// podless is the number of yet further workflows, which have no pods.
	podless int
	// limitMiB is that of podsweep's cgroup, if it is to have one. It then gets the chart's GOMEMLIMIT too.
	limitMiB int
}

func (b *bench) crowds() {
	few, many := b.serve("15,000 pods", crowd{namespaces: 1, pods: 15_000}), b.serve("150,000 pods", crowd{namespaces: 1, pods: 150_000})
	worst := crowd{namespaces: 1, pods: 150_000, extras: 20, nodes: craftedNodes(500), extraPhase: wfv1.WorkflowRunning}
	refused := b.serve("150,000 pods and 20 workflows of IDs that are too long", worst)
	worst.nodes = craftedNodes(128)
	crafted := b.serve("150,000 pods and 20 workflows just within every limit", worst)
	worst.limitMiB = 300
	b.serve("The same in a cgroup of 300 MiB", worst)
	chained := b.serve("150,000 pods and 5,000 more workflows, a fifth of them in one chain", crowd{namespaces: 1, pods: 150_000, podless: 5000})
	b.atMost("Peak RSS at 150,000 pods", many, 300, " MiB")
	b.atMost("The same with the chain", chained, 300, " MiB")
	b.atMost("The same with the crafted workflows", max(refused, crafted), 300, " MiB")
	b.atMost("Growth of peak RSS from 15,000 pods", many/few, 10, "x")

	b.serve("500 completed workflows of 10,000 nodes", crowd{
		namespaces: 1, pods: 100, extras: 500, nodes: samples.Compressed(samples.FanOut("large", 10_000)), extraPhase: wfv1.WorkflowSucceeded,
	})
	one := b.serve("500 pods of 100 kB", crowd{namespaces: 1, pods: 500, padding: 100_000})
	twenty := b.serve("The same in each of 20 namespaces", crowd{namespaces: 20, pods: 500, padding: 100_000})
	b.note("Peak RSS of 20 such lists over that of one", "%.2fx", twenty/one)
}

// craftedNodes is nearly as many ended nodes as podsweep accepts, and unpacks to nearly as much.
func craftedNodes(idBytes int) string {
	var text strings.Builder
	message := strings.Repeat("x", max(278-idBytes, 0))
	for i := 0; text.Len() < 62<<20; i++ {
		fmt.Fprintf(&text, `"%0*d":{"type":"Pod","phase":"Succeeded","message":%q},`, idBytes, i, message)
	}
	return file.CompressEncodeString("{" + strings.TrimSuffix(text.String(), ",") + "}")
}

// serve returns podsweep's peak memory.
func (b *bench) serve(what string, c crowd) (peakMiB float64) {
	e := b.env()
	proxy := b.crowdProxy(e, c)
	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, testenv.PodsweepRules())
	address := b.cluster.Address("127.0.0.1")
	args := []string{"run", "--argo-namespace", e.Namespace, "--namespace", e.Namespace, "--listen", address}
	for i := 1; i < c.namespaces; i++ {
		args = append(args, fmt.Sprint("--namespace=crowd-", i))
	}

	options := testenv.Options{Account: account, Proxy: proxy, Args: args}
	if c.limitMiB > 0 {
		options.Env = []string{fmt.Sprint("GOMEMLIMIT=", c.limitMiB*1_000_000)}
	}

	began := time.Now()
	podsweep := e.SpawnPodsweep(options)
	if c.limitMiB > 0 {
		b.limitMemory(podsweep, c.limitMiB)
	}
	b.awaitReady(e, podsweep, address)
	ready := time.Since(began)
	time.Sleep(b.watch)
	if cached, want := int(podsweep.Metric("podsweep_pods")), c.namespaces*(c.pods+c.extras); cached != want {
		b.Fatalf("podsweep holds %d pods, not %d", cached, want)
	}
	peakMiB = b.peakMiB(podsweep)
	podsweep.Kill()
	b.note(what, "peak %.0f MiB, ready in %s", peakMiB, brief(ready))
	return peakMiB
}

func (b *bench) crowdProxy(e *testenv.Env, c crowd) *apiproxy.Proxy {
	model := e.CreateSteps(testenv.StepOptions{})
	lists := crowdLists{crowd: c, perWorkflow: b.perWorkflow, pod: model.Pods[0], workflow: model.Record(wfv1.WorkflowSucceeded).Workflow}
	proxy := e.NewProxy()
	proxy.On(apiproxy.Is("list", "pods"), lists.servePods)
	proxy.On(apiproxy.Is("list", "workflows"), lists.serveWorkflows)
	return proxy
}

// crowdLists copies a real pod and its workflow under other names.
type crowdLists struct {
	crowd
	perWorkflow int
	pod         *corev1.Pod
	workflow    *wfv1.Workflow
}

// page returns the namespace of a list, and the range of its objects that is asked for.
func (l crowdLists) page(r *http.Request, total int) (namespace string, from, to int, meta metav1.ListMeta) {
	_, rest, _ := strings.Cut(r.URL.Path, "/namespaces/")
	namespace, _, _ = strings.Cut(rest, "/")
	namespace = cmp.Or(namespace, l.workflow.Namespace)
	from, _ = strconv.Atoi(r.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
	meta.ResourceVersion = l.workflow.ResourceVersion
	if to = min(from+limit, total); to < total {
		meta.Continue = strconv.Itoa(to)
	}
	return namespace, from, to, meta
}

func crowdMeta(meta *metav1.ObjectMeta, namespace, name string) {
	meta.Namespace, meta.Name, meta.UID = namespace, name, types.UID(fmt.Sprintf("%036s", namespace+name))
}

func (l crowdLists) servePods(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	namespace, from, to, meta := l.page(r, l.pods+l.extras)
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: meta}
	padding := corev1.EnvVar{Name: "PADDING", Value: strings.Repeat("x", l.padding)}
	for i := from; i < to; i++ {
		var owner metav1.ObjectMeta
		crowdMeta(&owner, namespace, fmt.Sprint("flow-", max(i/l.perWorkflow, i-l.pods+l.pods/l.perWorkflow)))
		pod := l.pod.DeepCopy()
		crowdMeta(&pod.ObjectMeta, namespace, fmt.Sprint("step-", i))
		pod.Labels[common.LabelKeyWorkflow], pod.Annotations[common.AnnotationKeyNodeID] = owner.Name, pod.Name
		pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = owner.Name, owner.UID
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, padding)
		list.Items = append(list.Items, *pod)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = protobuf.NewSerializer(nil, nil).Encode(list, w)
}

func (l crowdLists) serveWorkflows(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	ordinary := l.pods / l.perWorkflow
	namespace, from, to, meta := l.page(r, ordinary+l.extras+l.podless)
	list := wfv1.WorkflowList{ListMeta: meta}
	for i := from; i < to; i++ {
		if i >= ordinary+l.extras {
			workflow := podless(l.workflow, namespace, i-ordinary-l.extras)
			crowdMeta(&workflow.ObjectMeta, namespace, workflow.Name)
			list.Items = append(list.Items, *workflow)
			continue
		}
		workflow := l.workflow.DeepCopy()
		crowdMeta(&workflow.ObjectMeta, namespace, fmt.Sprint("flow-", i))
		status, node := &workflow.Status, workflow.Status.Nodes[l.pod.Name]
		status.Nodes, status.TaskResultsCompletionStatus = wfv1.Nodes{}, map[string]bool{}
		if i >= ordinary {
			status.Phase, status.CompressedNodes = l.extraPhase, l.nodes
		}
		for step := i * l.perWorkflow; step < min((i+1)*l.perWorkflow, l.pods); step++ {
			node.ID = fmt.Sprint("step-", step)
			status.Nodes[node.ID], status.TaskResultsCompletionStatus[node.ID] = node, true
		}
		list.Items = append(list.Items, *workflow)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(list)
}
