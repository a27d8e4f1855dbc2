package testenv

import (
	"context"
	"path/filepath"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
)

// StartWebhook starts `podsweep webhook` with no credentials, and returns once the API server calls it for the namespace.
// Its configuration is the chart's, but for the address and for a timeout that a busy machine cannot miss.
func (e *Env) StartWebhook(args ...string) *Process {
	e.t.Helper()
	address, tlsAddress := e.Cluster.Address("127.0.0.1"), e.Cluster.Address("127.0.0.1")
	p := &Process{Address: address, env: e, name: podsweepProgram, vars: []string{"KUBECONFIG=/dev/null"}, args: append([]string{
		"webhook", "--tls-cert-file", cluster.CertificateFile, "--tls-key-file", cluster.KeyFile, "--tls-listen", tlsAddress, "--listen", address, "--log-format", "json",
	}, args...)}
	p.ready = p.answers("/readyz")
	p.start()

	var configuration registrationv1.MutatingWebhookConfiguration
	e.must(yaml.UnmarshalStrict([]byte(e.Helm("template", "podsweep", filepath.Join(e.Cluster.Programs.Checkout, "charts/podsweep"),
		"--kube-version", e.Cluster.Programs.KubernetesVersion, "--show-only", "templates/webhook/configuration.yaml",
		"--set", "singleNamespace=true,webhook.enabled=true,webhook.timeoutSeconds=30")), &configuration))
	for i := range configuration.Webhooks {
		client := &configuration.Webhooks[i].ClientConfig
		*client = registrationv1.WebhookClientConfig{URL: ptr.To("https://" + tlsAddress + *client.Service.Path), CABundle: e.Cluster.Config.CAData}
	}
	_, err := e.Cluster.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(e.t.Context(), &configuration, metav1.CreateOptions{})
	e.must(err)
	e.removeAfter(configuration.Name)
	e.Await("the API server to call the webhook", e.WebhookAnswers)
	return p
}

// WebhookConfiguration is the name of the one that the chart or StartWebhook makes.
func (e *Env) WebhookConfiguration() string { return "zzzz-podsweep." + e.Namespace }

// WebhookAnswers reports whether podsweep's webhook leaves its note on a pod that asks for a native sidecar, in a dry run.
func (e *Env) WebhookAnswers() bool {
	pod := argo.BlankStep("probe")
	pod.Annotations["podsweep/native"] = "probe"
	pod.Spec.Containers = []corev1.Container{{Name: "main", Image: cluster.SidecarImage}, {Name: "probe", Image: cluster.SidecarImage}}
	pod, err := e.Pods.Create(e.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err == nil && pod.Annotations["podsweep/moved"]+pod.Annotations["podsweep/would-move"] != ""
}

// OnPodCreate lets hook change the namespace's new pods, as an injector with reinvocationPolicy IfNeeded would.
// The prefix of its name gives its place among the webhooks: podsweep's is zzzz.
func (e *Env) OnPodCreate(prefix string, hook func(*corev1.Pod)) {
	e.t.Helper()
	ctx, cancel := e.bounded()
	defer cancel()
	name := unique(prefix)
	e.removeAfter(name)
	e.must(e.Cluster.OnPodCreate(ctx, e.Namespace, name, hook))
}

func (e *Env) removeAfter(configuration string) {
	e.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), e.Timeout)
		defer cancel()
		if err := e.Cluster.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, configuration, metav1.DeleteOptions{}); err != nil {
			e.t.Logf("remove webhook %s: %v", configuration, err)
		}
	})
}
