package testenv

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/cluster"
)

const (
	// ArgoConfigMap is the name of the controller's ConfigMap. It exists, empty, before Argo starts.
	ArgoConfigMap = "workflow-controller-configmap"
	// StatusFinalizer goes in Options.Env, and makes Argo put its finalizer on pods.
	StatusFinalizer = "ARGO_POD_STATUS_CAPTURE_FINALIZER=true"
	// RealPace goes in Options.Env, and makes Argo look at a workflow 10 s after a change to its pods, as it does by default.
	RealPace = "DEFAULT_REQUEUE_TIME=10s"
	// MeshAddress is where ArgoOptions.ThroughMesh sends artifacts. A sidecar must forward it to cluster.S3Address.
	MeshAddress = "127.0.0.1:9000"

	argoProgram = "workflow-controller"
	credentials = "credentials"
)

// ArgoOptions says how to run Argo's controller.
type ArgoOptions struct {
	Options
	// Config is the ConfigMap's data, one key for each setting. It is added to the settings that the test cluster needs.
	Config map[string]string
	// ThroughMesh makes pods reach the object store through a proxy of their own at MeshAddress.
	ThroughMesh bool
	// Offload keeps the nodes of every workflow in PostgreSQL.
	Offload bool
}

// Initless reports whether $INITLESS has turned on the init-less pods of Argo 4.1.
func Initless() bool { return os.Getenv("INITLESS") == "true" }

// Uploader is the name of the container that saves a step's outputs.
func Uploader() string {
	if Initless() {
		return "supervisor"
	}
	return "wait"
}

// ArgoRules are those of the controller's Role in Argo's own manifests.
func (e *Env) ArgoRules() Rules {
	e.t.Helper()
	return e.manifestRules("namespace-install/workflow-controller-rbac/workflow-controller-role.yaml")
}

func (e *Env) manifestRules(path string) Rules {
	e.t.Helper()
	return decodeFile[rbacv1.Role](e, filepath.Join(e.Cluster.Programs.ArgoSource, "manifests", path)).Rules
}

// StartArgo starts the stock controller for the namespace, with extra flags such as --pod-cleanup-workers=0.
func (e *Env) StartArgo(args ...string) *Process {
	e.t.Helper()
	return e.StartArgoWith(ArgoOptions{Options: Options{Args: args}})
}

// StartArgoWith is StartArgo with options.
func (e *Env) StartArgoWith(options ArgoOptions) *Process {
	e.t.Helper()
	address := e.Cluster.Address("127.0.0.1")
	_, err := e.Cluster.Kube.CoreV1().ConfigMaps(e.Namespace).Update(e.t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ArgoConfigMap}, Data: e.argoConfig(options, address)}, metav1.UpdateOptions{})
	e.must(err)

	vars := []string{"LEADER_ELECTION_DISABLE=true", "DEFAULT_REQUEUE_TIME=1s"}
	if options.Offload {
		e.must(e.Cluster.CreateDatabase(e.t.Context(), e.Namespace))
		vars = append(vars, "ALWAYS_OFFLOAD_NODE_STATUS=true")
	}
	options.Env = append(vars, options.Env...)
	p := e.newProcess(argoProgram, e.ArgoRules(), options.Options,
		"--namespaced", "--executor-image", cluster.ArgoexecImage, "--executor-image-pull-policy", "Never")
	p.Address = address
	p.ready = func() error {
		if !strings.Contains(p.Output(), "Current Worker Numbers") {
			return errors.New("it has not started its workers")
		}
		return p.answers("/metrics")()
	}
	return p.start()
}

func (e *Env) argoConfig(options ArgoOptions, metricsAddress string) map[string]string {
	_, port, _ := net.SplitHostPort(metricsAddress) // Cluster.Address made it.
	endpoint := cluster.S3Address
	if options.ThroughMesh {
		endpoint = MeshAddress
	}
	secret := fmt.Sprintf("{name: %s, key: user}", credentials)
	config := map[string]string{
		"metricsConfig": fmt.Sprintf("{port: %s, secure: false}", port),
		// Without these, Argo asks a registry for the entrypoint of a container that names no command.
		"images": fmt.Sprintf("{%q: {entrypoint: [/sidecar]}, %q: {cmd: [sh]}}", cluster.SidecarImage, cluster.BusyboxImage),
		"artifactRepository": fmt.Sprintf("{s3: {endpoint: %q, bucket: %s, region: test, insecure: true, accessKeySecret: %s, secretKeySecret: %[3]s}}",
			endpoint, e.Namespace, secret),
	}
	if options.Offload {
		config["persistence"] = fmt.Sprintf("{nodeStatusOffLoad: true, postgresql: {host: 127.0.0.1, port: 5432, database: %s, "+
			"tableName: argo_workflows, userNameSecret: %s, passwordSecret: %[2]s}}", e.Namespace, secret)
	}
	if Initless() {
		config["initlessPod"] = "{enabled: true}"
	}
	maps.Copy(config, options.Config)
	return config
}

func (e *Env) prepareForArgo() {
	e.t.Helper()
	ctx, core := e.t.Context(), e.Cluster.Kube.CoreV1()
	_, err := core.ConfigMaps(e.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ArgoConfigMap}}, metav1.CreateOptions{})
	e.must(err)
	_, err = core.Secrets(e.Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: credentials}, StringData: map[string]string{"user": cluster.PostgresUser},
	}, metav1.CreateOptions{})
	e.must(err)
	// Agent pods mount the account's token from a Secret of this name.
	account := e.account("default")
	_, err = core.Secrets(e.Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "default.service-account-token", Annotations: map[string]string{corev1.ServiceAccountNameKey: account.Name}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}, metav1.CreateOptions{})
	e.must(err)
	var rules Rules
	for _, role := range []string{"executor/emissary/executor-role.yaml", "agent-role.yaml", "artifactgc-role.yaml"} {
		rules = append(rules, e.manifestRules("quick-start/base/"+role)...)
	}
	account.Grant(e.Namespace, rules)
}
