package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelet "k8s.io/kubelet/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/execserver"
)

// fakeRuntime has one container in each sandbox. A pod's name is also its UID and both IDs.
type fakeRuntime struct {
	cri.UnimplementedRuntimeServiceServer
	server *grpc.Server
	// fault sees each call first, and ends it by returning an error.
	fault func(ctx context.Context, method, id string) error
	// ineffective is how many stops succeed without stopping anything.
	ineffective int

	mu     sync.Mutex
	socket *pipes
	boxes  []*cri.PodSandbox
	exited map[string]bool
	stops  map[string][]time.Time
}

func sandboxOf(name string) *cri.PodSandbox {
	return &cri.PodSandbox{
		Id: name, Metadata: &cri.PodSandboxMetadata{Namespace: "ns", Name: name, Uid: name},
		Annotations: map[string]string{sourceAnnotation: apiSource},
		Labels: map[string]string{
			argo.WorkflowLabel: "w", kubelet.KubernetesPodNamespaceLabel: "ns", kubelet.KubernetesPodNameLabel: name, kubelet.KubernetesPodUIDLabel: name,
		},
	}
}

func newFakeRuntime(boxes ...*cri.PodSandbox) *fakeRuntime {
	return &fakeRuntime{
		boxes: boxes, exited: map[string]bool{}, stops: map[string][]time.Time{},
		fault: func(context.Context, string, string) error { return nil },
	}
}

func (f *fakeRuntime) serve(t *testing.T) {
	listener, server := newPipes(), grpc.NewServer()
	cri.RegisterRuntimeServiceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.server, f.socket = server, listener
}

func (f *fakeRuntime) dial(ctx context.Context, address string) (net.Conn, error) {
	f.mu.Lock()
	socket := f.socket
	f.mu.Unlock()
	return socket.dial(ctx, "unix", address)
}

func (f *fakeRuntime) Version(ctx context.Context, _ *cri.VersionRequest) (*cri.VersionResponse, error) {
	return &cri.VersionResponse{RuntimeName: "fake"}, f.fault(ctx, "Version", "")
}

func (f *fakeRuntime) ListPodSandbox(ctx context.Context, _ *cri.ListPodSandboxRequest) (*cri.ListPodSandboxResponse, error) {
	err := f.fault(ctx, "ListPodSandbox", "")
	f.mu.Lock()
	defer f.mu.Unlock()
	return &cri.ListPodSandboxResponse{Items: slices.Clone(f.boxes)}, err
}

func (f *fakeRuntime) ListContainers(context.Context, *cri.ListContainersRequest) (*cri.ListContainersResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var answer cri.ListContainersResponse
	for _, box := range f.boxes {
		if !f.exited[box.Id] {
			answer.Containers = append(answer.Containers, &cri.Container{Id: box.Id, PodSandboxId: box.Id, Metadata: &cri.ContainerMetadata{Name: "main"}})
		}
	}
	return &answer, nil
}

func (f *fakeRuntime) StopContainer(ctx context.Context, request *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	id := request.ContainerId
	f.mu.Lock()
	f.stops[id] = append(f.stops[id], time.Now())
	f.mu.Unlock()
	if err := f.fault(ctx, "StopContainer", id); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.exited[id] = len(f.stops[id]) > f.ineffective
	return &cri.StopContainerResponse{}, nil
}

func (f *fakeRuntime) ContainerStatus(ctx context.Context, request *cri.ContainerStatusRequest) (*cri.ContainerStatusResponse, error) {
	state := cri.ContainerState_CONTAINER_RUNNING
	if f.hasExited(request.ContainerId) {
		state = cri.ContainerState_CONTAINER_EXITED
	}
	return &cri.ContainerStatusResponse{Status: &cri.ContainerStatus{State: state}}, f.fault(ctx, "ContainerStatus", request.ContainerId)
}

func (f *fakeRuntime) hasExited(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.exited[id]
}

func (f *fakeRuntime) stopsOf(id string) []time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.stops[id])
}

// fakeAPI is an API server whose pods never change, so that the runtime's faults can be tested without a cluster.
type fakeAPI struct {
	pods []corev1.Pod
	// behind is how far its clock is behind the agent's.
	behind time.Duration

	mu     sync.Mutex
	reads  map[string]int
	events []corev1.Event
}

func (f *fakeAPI) serve(t *testing.T) *rest.Config {
	f.reads = map[string]int{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		_ = json.NewEncoder(w).Encode(corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: f.pods})
	})
	mux.HandleFunc("GET /api/v1/namespaces/{namespace}/pods/{name}", func(w http.ResponseWriter, r *http.Request) {
		name := r.PathValue("name")
		f.mu.Lock()
		defer f.mu.Unlock()
		f.reads[name]++
		if i := slices.IndexFunc(f.pods, func(object corev1.Pod) bool { return object.Name == name }); i >= 0 {
			_ = json.NewEncoder(w).Encode(f.pods[i])
			return
		}
		execserver.WriteStatus(w, apierrors.NewNotFound(corev1.Resource("pods"), name).Status())
	})
	mux.HandleFunc("GET /api/v1/nodes/{name}", func(w http.ResponseWriter, _ *http.Request) {
		execserver.WriteStatus(w, apierrors.NewForbidden(corev1.Resource("nodes"), "", nil).Status())
	})
	mux.HandleFunc("POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": {"allowed": true}}`)
	})
	mux.HandleFunc("POST /api/v1/namespaces/ns/events", func(w http.ResponseWriter, r *http.Request) {
		var event corev1.Event
		body, _ := io.ReadAll(r.Body)
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &event); err != nil {
			execserver.WriteStatus(w, apierrors.NewBadRequest(err.Error()).Status())
			return
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, event)
	})
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", time.Now().Add(-f.behind).UTC().Format(http.TimeFormat))
		mux.ServeHTTP(w, r)
	})}
	listener := newPipes()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return &rest.Config{Host: "http://127.0.0.1", Dial: listener.dial}
}

// message is that of the first Event about a pod with that reason, or empty.
func (f *fakeAPI) message(name string, r reason) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range f.events {
		if event.InvolvedObject.Name == name && event.Reason == string(r) {
			return event.Message
		}
	}
	return ""
}

func (f *fakeAPI) readsOf(name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reads[name]
}

// pipes is a listener in memory. Fake time stands still while anything waits on a real socket.
type pipes struct {
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func newPipes() *pipes { return &pipes{incoming: make(chan net.Conn), closed: make(chan struct{})} }

func (p *pipes) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.incoming <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.incoming:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}

func (*pipes) Addr() net.Addr { return &net.UnixAddr{} }
