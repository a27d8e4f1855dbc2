package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/client/clientset/versioned"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/test/install"
	"github.com/podsweep/podsweep/test/s3"
)

const (
	// Node is the name of the first node, which is the only one unless the cluster is wide.
	Node = "node"
	// Host is the address at which both pods and tests reach the API server and any server that a test starts.
	Host = "10.96.0.1"
	// APIServer is the API server's URL.
	APIServer = "https://" + Host + ":443"
	// S3Address is where the object store listens.
	S3Address = Host + ":9000"
	// ContainerdSocket is the path of the container runtime's socket.
	ContainerdSocket = "/run/containerd/containerd.sock"

	stateDir        = "/run/podsweep"
	adminKubeconfig = stateDir + "/kubeconfig"
	podCIDR         = "10.244.0.0/22"
	startTimeout    = 5 * time.Minute
)

// Cluster is the running cluster. Its kubectl, helm and podsweep are first on PATH, and KUBECONFIG names its admin.
type Cluster struct {
	// Config, Kube and Argo act as the admin, with no rate limit.
	Config *rest.Config
	Kube   kubernetes.Interface
	Argo   versioned.Interface
	// Certificate is valid for Host and loopback, and is its own authority: Config.CAData.
	Certificate tls.Certificate
	S3          *s3.Server
	Programs    install.Programs
	// Logs is a directory that outlives the run.
	Logs string
	// Second is nil unless the cluster is wide.
	Second *Machine

	apiServer, kubelet *Process
	ports              atomic.Int32
	webhookURL         string
	createHooks        sync.Map
	updateHooks        sync.Map
	postgres, kueue    func() error
}

// Address returns an address on ip that nothing else will be given. The ports lie below the range that the kernel picks from.
func (c *Cluster) Address(ip string) string {
	return net.JoinHostPort(ip, strconv.Itoa(20000+int(c.ports.Add(1))))
}

func (c *Cluster) start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c.postgres, c.kueue = sync.OnceValue(c.startPostgres), sync.OnceValue(c.startKueue)
	if err := ip(ctx, nil, "link set lo up", "address add "+Host+"/32 dev lo"); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if err := c.writeNodeConfiguration("", Host, podCIDR); err != nil {
		return err
	}
	var err error
	if c.S3, err = s3.Start(S3Address); err != nil {
		return err
	}
	if !c.wide() {
		return c.startFirstNode(ctx)
	}
	if err := c.startKonnectivity(ctx); err != nil {
		return err
	}
	if err := c.startFirstNode(ctx); err != nil {
		return err
	}
	return c.widen(ctx)
}

func (c *Cluster) startFirstNode(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.startRuntime(ctx) })
	group.Go(func() error { return c.startKubernetes(ctx) })
	return group.Wait()
}

func (c *Cluster) startRuntime(ctx context.Context) error {
	containerd, err := c.daemon("containerd", containerdFlags...)
	if err != nil {
		return err
	}
	return c.prepareRuntime(ctx, containerd, ContainerdSocket)
}

func (c *Cluster) prepareRuntime(ctx context.Context, containerd *Process, socket string) error {
	err := containerd.Await(ctx, func() error {
		return Run(exec.CommandContext(ctx, "ctr", "--address", socket, "version")).Err()
	})
	if err != nil {
		return err
	}
	return c.loadBaseImages(ctx, socket)
}

func (c *Cluster) startKubernetes(ctx context.Context) error {
	if _, err := c.daemon("etcd", etcdFlags...); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	controllers, err := c.daemon("kube-controller-manager", controllerManagerFlags...)
	if err != nil {
		return err
	}
	if _, err := c.daemon("kube-scheduler", schedulerFlags...); err != nil {
		return err
	}
	if c.kubelet, err = c.daemon("kubelet", kubeletFlags(Host)...); err != nil {
		return err
	}
	crds := filepath.Join(c.Programs.ArgoSource, "manifests/base/crds/minimal")
	if err := Run(exec.CommandContext(ctx, "kubectl", "create", "--validate=false", "-k", crds)).Err(); err != nil {
		return err
	}
	if err := c.startWebhook(ctx); err != nil {
		return err
	}
	err = controllers.Await(ctx, func() error {
		_, err := c.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	if err != nil {
		return err
	}
	if err := c.apiServer.Await(ctx, func() error { return c.webhookInEffect(ctx, metav1.NamespaceDefault, injectProbe) }); err != nil {
		return err
	}
	return c.kubelet.Await(ctx, func() error { return c.nodeReady(ctx, Node) })
}

func (c *Cluster) nodeReady(ctx context.Context, name string) error {
	node, err := c.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue && len(node.Spec.Taints) == 0 {
			return nil
		}
	}
	return fmt.Errorf("the node has taints %v and conditions %v", node.Spec.Taints, node.Status.Conditions)
}

// StartAPIServer starts a stopped API server and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if c.apiServer == nil || c.apiServer.Exited() {
		process, err := c.daemon("kube-apiserver", c.apiServerFlags()...)
		if err != nil {
			return err
		}
		c.apiServer = process
	}
	return c.apiServer.Await(ctx, func() error {
		return c.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// StopAPIServer kills the API server. Every test feels that, so a parallel one must not call it.
func (c *Cluster) StopAPIServer() { c.apiServer.Kill() }

// PauseKubelet freezes the kubelet; containers run on. Every test feels that, so a parallel one must not call it.
func (c *Cluster) PauseKubelet() { c.kubelet.Signal(syscall.SIGSTOP) }

// ResumeKubelet thaws the kubelet and waits until its node takes pods.
func (c *Cluster) ResumeKubelet(ctx context.Context) error {
	c.kubelet.Signal(syscall.SIGCONT)
	return c.kubelet.Await(ctx, func() error { return c.nodeReady(ctx, Node) })
}

func (c *Cluster) daemon(name string, args ...string) (*Process, error) {
	return startDaemon(filepath.Join(c.Logs, name+".log"), append([]string{name}, args...))
}

func startDaemon(log string, line []string) (*Process, error) {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = stateDir
	// Memory is cheaper than the CPU that collecting it takes.
	cmd.Env = append(cmd.Environ(), "GOGC=300")
	return Start(cmd, log)
}
