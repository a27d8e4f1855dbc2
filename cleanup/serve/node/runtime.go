package node

import (
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelet "k8s.io/kubelet/pkg/types"

	"github.com/podsweep/podsweep/cleanup/kube"
)

const (
	// The kubelet overwrites this annotation with where it got the pod: "api", or for a static pod "file" or "http".
	sourceAnnotation = "kubernetes.io/config.source"
	apiSource        = "api"

	// maxAnswerBytes is the kubelet's own limit. A list carries every pod's annotations.
	maxAnswerBytes = 16 << 20
	longestRedial  = 3 * time.Second
)

// sandbox is a pod as the runtime knows it.
type sandbox struct {
	ref kube.PodRef
	// labels are those that the pod had when the sandbox was made.
	labels labels.Set
	// fromAPI is true only if the kubelet made the sandbox, for a pod that the API server gave it.
	fromAPI bool
	running []container
}

type container struct{ id, name string }

func readSandbox(item *cri.PodSandbox) sandbox {
	ref := kube.PodRef{
		Namespace: kubelet.GetPodNamespace(item.Labels), Name: kubelet.GetPodName(item.Labels), UID: types.UID(kubelet.GetPodUID(item.Labels)),
	}
	meta := item.GetMetadata()
	identified := ref.Namespace != "" && ref.Name != "" && ref.UID != "" &&
		ref == kube.PodRef{Namespace: meta.GetNamespace(), Name: meta.GetName(), UID: types.UID(meta.GetUid())}
	_, mirror := item.Annotations[corev1.MirrorPodAnnotationKey]
	return sandbox{ref: ref, labels: item.Labels, fromAPI: identified && !mirror && item.Annotations[sourceAnnotation] == apiSource}
}

// runtime is the container runtime. Each call has a deadline and makes a single attempt.
type runtime struct {
	connection *grpc.ClientConn
	service    cri.RuntimeServiceClient
}

func socketPath(endpoint string) (string, error) {
	socket, ok := strings.CutPrefix(endpoint, "unix://")
	if !ok || !path.IsAbs(socket) {
		return "", fmt.Errorf("--runtime-endpoint is %q: want unix:// and an absolute path, such as unix:///run/containerd/containerd.sock", endpoint)
	}
	return socket, nil
}

// dialer connects to the runtime, whatever address gRPC gives it.
type dialer func(ctx context.Context, address string) (net.Conn, error)

// newRuntime connects on first use, and again whenever the runtime has restarted.
func newRuntime(dial dialer, timeout time.Duration, calls *prometheus.CounterVec) (*runtime, error) {
	redial := grpcbackoff.DefaultConfig
	redial.MaxDelay = longestRedial
	// With a dialer of its own, gRPC neither parses the path as a URL nor looks for a proxy.
	connection, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: redial, MinConnectTimeout: timeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)),
		grpc.WithUnaryInterceptor(bounded(timeout, calls)))
	if err != nil {
		return nil, fmt.Errorf("set up the runtime's client: %w", err)
	}
	return &runtime{connection: connection, service: cri.NewRuntimeServiceClient(connection)}, nil
}

// bounded is an interceptor, so that no call can go without its deadline.
func bounded(timeout time.Duration, calls *prometheus.CounterVec) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, request, reply any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		limit := timeout
		if stop, ok := request.(*cri.StopContainerRequest); ok {
			limit += time.Duration(stop.Timeout) * time.Second
		}
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		err := invoke(ctx, method, request, reply, connection, options...)
		calls.WithLabelValues(path.Base(method), status.Code(err).String()).Inc()
		return err
	}
}

// sandboxes lists those of one pod, or with an empty UID all, in any state: a container can outlive its sandbox.
func (r *runtime) sandboxes(ctx context.Context, uid types.UID) ([]sandbox, error) {
	var selector map[string]string
	if uid != "" {
		selector = map[string]string{kubelet.KubernetesPodUIDLabel: string(uid)}
	}
	items, err := r.service.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{LabelSelector: selector}})
	if err != nil {
		return nil, fmt.Errorf("list sandboxes: %w", err)
	}
	containers, err := r.service.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		LabelSelector: selector, State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
	}})
	if err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}

	running := map[string][]container{}
	for _, c := range containers.Containers {
		running[c.PodSandboxId] = append(running[c.PodSandboxId], container{id: c.Id, name: c.GetMetadata().GetName()})
	}
	var boxes []sandbox
	for _, item := range items.Items {
		if box := readSandbox(item); uid == "" || box.ref.UID == uid {
			box.running = running[item.Id]
			boxes = append(boxes, box)
		}
	}
	return boxes, nil
}

// stop sends TERM and then KILL. The container's status decides the outcome, whatever the call returned.
func (r *runtime) stop(ctx context.Context, c container) error {
	_, stopErr := r.service.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: c.id, Timeout: int64(termWindow / time.Second)})
	answer, err := r.service.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: c.id})
	state := answer.GetStatus().GetState()
	switch {
	// The kubelet removes a deleted pod's container as soon as it has exited.
	case state == cri.ContainerState_CONTAINER_EXITED, status.Code(err) == codes.NotFound:
		return nil
	case stopErr != nil:
		return fmt.Errorf("stop container %s: %w", c.name, stopErr)
	case err != nil:
		return fmt.Errorf("confirm that container %s has stopped: %w", c.name, err)
	}
	return fmt.Errorf("container %s is in state %s after its stop", c.name, state)
}
