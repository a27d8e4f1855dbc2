package deletion

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	utilexec "k8s.io/utils/exec"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/test/execserver"
)

// fakeCluster has one pod, whose PID 1 is a wrapper around a child that ignores TERM.
// It serves from memory, so that a test can run on synctest's clock.
type fakeCluster struct {
	// behind is how far the API server's clock is behind the client's.
	behind time.Duration
	// kubeletBusy is true if the kubelet is in an earlier stop call, and so heeds no delete.
	kubeletBusy bool
	// nodeStalls is true if a read of the node is never answered.
	nodeStalls bool

	mu  sync.Mutex
	pod *corev1.Pod
	// watch is called directly, because client-go's reflector keeps synctest's clock from moving.
	watch kube.Handlers[*pod]
	began time.Time
	// kills has the time of each exec since the request began.
	kills []time.Duration
}

func runningPod() *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "web", UID: "first", ResourceVersion: "1"},
		Spec:       corev1.PodSpec{NodeName: "node", RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}

func (c *fakeCluster) now() time.Time { return time.Now().Add(-c.behind) }

// run deletes the pod.
func (c *fakeCluster) run(t *testing.T, request Request) Result {
	listener := make(pipes)
	server := &http.Server{Handler: c.handler(t)}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	config := &rest.Config{Host: "http://127.0.0.1", Dial: listener.dial}
	request.Workers = 1
	b, err := newBatch(config, request, unheard{})
	require.NoError(t, err)
	go b.pool.Run(t.Context())

	p := readPod(c.pod)
	w := newWatches([]*pod{p})[p.Namespace]
	c.watch, c.began = w.handlers(), time.Now()
	c.watch.Connected(nil)
	ctx, cancel := context.WithTimeout(t.Context(), cmp.Or(request.Timeout, time.Hour))
	defer cancel()
	return (&podDelete{batch: b, chosen: p, tracked: w.pods[p.UID], listed: w.listed, host: &host{name: p.Host}}).run(ctx)
}

func (c *fakeCluster) handler(t *testing.T) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/ns/pods/web", func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.pod == nil {
			execserver.WriteStatus(w, apierrors.NewNotFound(corev1.Resource("pods"), "web").Status())
			return
		}
		_ = json.NewEncoder(w).Encode(c.pod)
		if r.Method == http.MethodDelete {
			var options metav1.DeleteOptions
			body, _ := io.ReadAll(r.Body)
			if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &options); assert.NoError(t, err) {
				c.delete(*options.GracePeriodSeconds)
			}
		}
	})
	mux.HandleFunc("GET /api/v1/nodes/node", func(w http.ResponseWriter, r *http.Request) {
		if c.nodeStalls {
			<-r.Context().Done()
		}
		_ = json.NewEncoder(w).Encode(corev1.Node{})
	})
	mux.Handle(execserver.Pattern, &execserver.Handler{Run: func(exec execserver.Exec, _, _ io.Writer) error {
		assert.Equal(t, []string{"/bin/sh", "-c", "kill -9 -1"}, exec.Command)
		c.mu.Lock()
		c.kills = append(c.kills, time.Since(c.began))
		c.mu.Unlock()
		c.exit()
		return utilexec.CodeExitError{Err: errors.New("killed"), Code: 137}
	}})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", c.now().UTC().Format(http.TimeFormat))
		mux.ServeHTTP(w, r)
	})
}

// delete counts the grace from the first delete, as the API server does. It needs mu.
func (c *fakeCluster) delete(grace int64) {
	if grace == 0 {
		c.remove()
		return
	}
	first := c.now()
	if earlier := c.pod.DeletionGracePeriodSeconds; earlier != nil {
		first = c.pod.DeletionTimestamp.Add(-time.Duration(*earlier) * time.Second)
	} else if !c.kubeletBusy {
		// The kubelet gives at least 2 s.
		time.AfterFunc(time.Duration(max(grace, 2))*time.Second, c.exit)
	}
	c.pod.DeletionTimestamp, c.pod.DeletionGracePeriodSeconds = &metav1.Time{Time: first.Add(time.Duration(grace) * time.Second)}, &grace
	c.watch.Put(readPod(c.pod))
}

// exit ends the container, upon which the kubelet reports that and removes the pod.
func (c *fakeCluster) exit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pod == nil {
		return
	}
	c.pod.Status.Phase = corev1.PodFailed
	c.pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137}}
	c.remove()
}

func (c *fakeCluster) remove() {
	c.watch.Remove(readPod(c.pod))
	c.pod = nil
}

// pipes is a listener in memory. grpc's bufconn does not serve here: a deadline that it
// has cleared can still strike, and net/http sets and clears one for each upgrade.
type pipes chan net.Conn

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p <- server
	return client, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

type unheard struct{}

func (unheard) Begin(int)           {}
func (unheard) Note(_, _, _ string) {}
func (unheard) Done(Result)         {}
