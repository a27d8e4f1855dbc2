// Package testenv gives one test a namespace of its own on the real cluster, with its own Argo controller and podsweep.
//
// Its methods fail the test instead of returning errors, so call them from the test's goroutine.
package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	wfclient "github.com/argoproj/argo-workflows/v3/pkg/client/clientset/versioned/typed/workflow/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/s3"
)

// T is the part of testing.TB that an Env needs.
type T interface {
	Helper()
	Name() string
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Env is one namespace and what runs for it. All of it ends with the test.
type Env struct {
	Cluster   *cluster.Cluster
	Namespace string
	// Pods and Workflows act in the namespace as the admin, past every proxy.
	Pods      coreclient.PodInterface
	Workflows wfclient.WorkflowInterface
	// Bucket is where the namespace's workflows put artifacts and logs.
	Bucket *s3.Bucket
	// Timeout bounds each wait and each command.
	Timeout time.Duration

	t         T
	logs      string
	processes []*Process
}

var (
	serial     atomic.Int64
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
)

func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

// New makes the namespace, in which workflows can run under the default account, and Argo's ConfigMap in it.
func New(t T, c *cluster.Cluster) *Env {
	t.Helper()
	name := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	namespace := unique(strings.Trim(name[:min(len(name), 40)], "-"))
	e := &Env{
		Cluster: c, Namespace: namespace, Timeout: 5 * time.Minute,
		Pods: c.Kube.CoreV1().Pods(namespace), Workflows: c.Argo.ArgoprojV1alpha1().Workflows(namespace),
		Bucket: c.S3.Bucket(namespace),
		t:      t, logs: filepath.Join(c.Logs, namespace),
	}
	e.must(os.Mkdir(e.logs, 0o755))
	_, err := c.Kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	e.must(err)
	t.Cleanup(e.close)
	e.prepareForArgo()
	return e
}

// NewProxy starts a proxy before the API server. Pods can reach it too.
func (e *Env) NewProxy() *apiproxy.Proxy {
	e.t.Helper()
	proxy, err := apiproxy.Start(e.Cluster.Address(cluster.Host), cluster.APIServer, e.Cluster.Certificate)
	e.must(err)
	e.t.Cleanup(proxy.Down)
	return proxy
}

// OnPodUpdate lets hook refuse or rewrite updates of the namespace's pods, as an admission policy would.
func (e *Env) OnPodUpdate(hook cluster.UpdateHook) {
	e.t.Helper()
	ctx, cancel := e.bounded()
	defer cancel()
	e.must(e.Cluster.OnPodUpdate(ctx, e.Namespace, hook))
}

// Run runs a program to its end, whatever its exit code. The cluster's kubectl, helm and podsweep are on PATH, and act as the admin.
func (e *Env) Run(program string, args ...string) cluster.Result {
	ctx, cancel := e.bounded()
	defer cancel()
	return cluster.Run(exec.CommandContext(ctx, program, args...))
}

// Kubectl runs kubectl in the namespace as the admin, expects success and returns its output.
func (e *Env) Kubectl(args ...string) string {
	e.t.Helper()
	return e.succeed("kubectl", args)
}

// Helm runs helm in the namespace as the admin, expects success and returns its output.
func (e *Env) Helm(args ...string) string {
	e.t.Helper()
	return e.succeed("helm", args)
}

func (e *Env) succeed(program string, args []string) string {
	e.t.Helper()
	result := e.Run(program, append([]string{"--namespace", e.Namespace}, args...)...)
	e.must(result.Err())
	return result.Stdout
}

func (e *Env) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(e.t.Context(), e.Timeout)
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("%v", err)
	}
}

func decodeFile[Object any](e *Env, path string, changes ...func(*Object)) *Object {
	e.t.Helper()
	text, err := os.ReadFile(path)
	e.must(err)
	object := new(Object)
	if err := yaml.UnmarshalStrict(text, object); err != nil {
		e.t.Fatalf("%s: %v", path, err)
	}
	for _, change := range changes {
		change(object)
	}
	return object
}
