//go:build e2e

package differential

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// handlerDelay is how long an exit handler stays held once Argo has seen a stop: time enough for it to be ended by mistake.
const handlerDelay = 6 * time.Second

// serveLedger starts the server to which containers report, so that the counts outlive the pods.
func (l *lab) serveLedger() {
	listener, err := net.Listen("tcp", ledgerAddress)
	require.NoError(l.t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	mux.HandleFunc("/{point}/{namespace}/{node}/{container}", l.hear)
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }() // Close ends it.
	l.t.Cleanup(func() { _ = server.Close() })
}

func (l *lab) hear(w http.ResponseWriter, request *http.Request) {
	ctx, node := request.Context(), request.PathValue("namespace")+"/"+request.PathValue("node")
	var pod *corev1.Pod
	found := func() bool {
		pods := l.podsBy(byNode, node)
		if len(pods) > 0 {
			pod = pods[0]
		}
		return len(pods) > 0
	}
	if await(ctx, found); pod == nil {
		return
	}
	if r := l.runOf(pod); r != nil {
		switch request.PathValue("point") {
		case "init":
			r.hold(ctx, pod, corev1.PodPending)
		case "hook":
			r.holdHook(ctx, pod)
		case "run":
			if r.faultAhead.Swap(false) {
				http.Error(w, "a planted fault", http.StatusInternalServerError)
				return
			}
			r.countRun(pod, request.PathValue("container"))
			if r.kind != kindCleanUp {
				r.hold(ctx, pod, corev1.PodRunning)
			}
		case "working":
			r.hold(ctx, pod, corev1.PodRunning)
		case "ended":
			await(ctx, func() bool { return found() && !r.works(pod) })
		case "report":
			r.countReport(pod)
		}
	}
	_, _ = io.WriteString(w, pod.Annotations[common.AnnotationKeyNodeName])
}

func (r *run) countRun(pod *corev1.Pod, container string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name := r.nodeOf(pod)
	r.steps[name] = isHandler(pod)
	r.calls = append(r.calls, call{name, container})
}

func (r *run) countReport(pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports.Insert(r.nodeOf(pod))
}

func (r *run) countPatch(pod *corev1.Pod) {
	if w := r.latest(); w != nil && w.Status.Nodes[pod.Annotations[common.AnnotationKeyNodeID]].Phase.Completed() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.patched.Insert(pod.UID)
}

// hold keeps the pod at the trial's moment until the shutdown ends it. One that the shutdown must spare is let go instead.
func (r *run) hold(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) {
	if r.moment != (moment{r.nodeOf(pod), phase}) {
		return
	}
	r.held.CompareAndSwap(nil, &arrival{pod.Name, time.Now()})
	await(ctx, func() bool {
		sent := r.endingAt.Load()
		return sent != nil && r.spares(isHandler(pod)) && time.Since(*sent) > r.stage.requeue+handlerDelay
	})
}

// holds is false for no run.
func (r *run) holds(pod *corev1.Pod) bool {
	if r == nil {
		return false
	}
	held := r.held.Load()
	return held != nil && held.pod == pod.Name
}

func (t trial) spares(handler bool) bool {
	return t.ending == "" || t.ending == stop && handler
}

func isHandler(pod *corev1.Pod) bool { return pod.Labels[common.LabelKeyOnExit] == "true" }

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// works is true until all the pod's containers have exited, apart from the injected ones.
func (t trial) works(pod *corev1.Pod) bool {
	statuses := pod.Status.ContainerStatuses
	return !ended(pod) && (len(statuses) == 0 || slices.ContainsFunc(statuses, func(status corev1.ContainerStatus) bool {
		return status.State.Terminated == nil && !slices.Contains(t.sidecars, sidecar(status.Name))
	}))
}
