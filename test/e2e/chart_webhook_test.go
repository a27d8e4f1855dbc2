//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

var webhookAlone = []string{"controller.enabled=false", "singleNamespace=true", "webhook.enabled=true", "webhook.timeoutSeconds=30"}

// trustWatch keeps asking each replica for its certificate, and fails the test for one that the API server would not accept.
type trustWatch struct {
	mu sync.Mutex
	// serials has the certificate that each pod last showed.
	serials map[string]string
}

func watchTrust(t *testing.T, e *testenv.Env) (w *trustWatch, stop func()) {
	w = &trustWatch{serials: map[string]string{}}
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) { w.look(ctx, t, e) }, 500*time.Millisecond)
	})
	stop = func() {
		cancel()
		watching.Wait()
	}
	t.Cleanup(stop)
	return w, stop
}

func (w *trustWatch) look(ctx context.Context, t *testing.T, e *testenv.Env) {
	pods, err := e.Pods.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=webhook"})
	if err != nil {
		return
	}
	// The certificate is verified below, against what the API server trusts by then.
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: time.Second}, Config: &tls.Config{InsecureSkipVerify: true}}
	for _, pod := range slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !testenv.Running("webhook")(&pod) || pod.Status.PodIP == "" }) {
		connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, "9443"))
		if err != nil {
			continue
		}
		served := connection.(*tls.Conn).ConnectionState().PeerCertificates[0]
		_ = connection.Close()
		configuration, err := shared.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, e.WebhookConfiguration(), metav1.GetOptions{})
		if ctx.Err() != nil || !assert.NoError(t, err) {
			return
		}
		for _, entry := range configuration.Webhooks {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(entry.ClientConfig.CABundle)
			_, err = served.Verify(x509.VerifyOptions{Roots: roots, DNSName: "podsweep-webhook." + e.Namespace + ".svc"})
			assert.NoError(t, err, "%s for %s", pod.Name, entry.Name)
		}
		w.mu.Lock()
		w.serials[pod.Name] = served.SerialNumber.String()
		w.mu.Unlock()
	}
}

// await waits until both replicas show one certificate that is not the given one, and returns it.
func (w *trustWatch) await(t *testing.T, e *testenv.Env, not string) (serial string) {
	t.Helper()
	e.Await("both replicas to show their certificate", func() bool {
		pods := chartPods(t, e, "webhook")
		w.mu.Lock()
		serials := maps.Clone(w.serials)
		w.mu.Unlock()
		if len(pods) != 2 {
			return false
		}
		serial = serials[pods[0].Name]
		return serial != "" && serial != not && serial == serials[pods[1].Name]
	})
	e.Await("the API server to call the webhook", e.WebhookAnswers)
	return serial
}

func awaitCertifyJobs(e *testenv.Env) {
	e.Kubectl("wait", "jobs", "--all", "--for=condition=Complete", "--timeout=4m")
}

func TestChartWebhookStaysTrustedThroughAnUpgradeAndANewCertificate(t *testing.T) {
	e := parallel(t)
	trust, stop := watchTrust(t, e)
	defer stop()
	assert.Contains(t, installChart(t, e, append(webhookAlone, "config.dryRun=true")...), "only notes")
	first := trust.await(t, e, "")
	proxied := func(pod *corev1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: cluster.SidecarImage}, corev1.Container{Name: "logs", Image: cluster.SidecarImage})
	}
	layout, _ := admittedStep(t, e, proxied)
	assert.Equal(t, "| main proxy logs", layout)

	withRecipe := slices.Concat(webhookAlone, []string{"config.recipes[0].container=proxy", "config.recipes[0].native=true", "networkPolicy.enabled=true"})
	installChart(t, e, withRecipe...)
	awaitCertifyJobs(e)
	assert.Equal(t, first, trust.await(t, e, ""))
	e.Await("the new replicas to answer", func() bool {
		layout, _ := admittedStep(t, e, proxied)
		return layout == "proxy* logs* | main"
	})

	before := chartPods(t, e, "webhook")
	e.Kubectl("delete", "secret", "podsweep-webhook")
	installChart(t, e, withRecipe...)
	awaitCertifyJobs(e)
	// A change to a pod has the kubelet refresh its volumes now, and not within the minute.
	e.Kubectl("annotate", "pods", "--selector=app.kubernetes.io/component=webhook", "podsweep.test/refresh=now")
	trust.await(t, e, first)
	for i, pod := range chartPods(t, e, "webhook") {
		assert.Equal(t, before[i].UID, pod.UID)
		assert.Zero(t, testenv.Status(&pod, "webhook").RestartCount)
		assert.Len(t, pod.Spec.Volumes, 2, "it has no token")
	}

	assertCertifyIsConfined(t, e)

	stop()
	e.Helm("uninstall", chartRelease)
	assert.Empty(t, e.Kubectl("get", "secrets,jobs", "--selector=app.kubernetes.io/instance="+chartRelease, "--output=name"))
	assert.NotContains(t, e.Kubectl("get", "mutatingwebhookconfigurations,clusterroles,validatingadmissionpolicies", "--output=name"), e.Namespace)
}

func assertCertifyIsConfined(t *testing.T, e *testenv.Env) {
	configurations := asChartAccount(t, e, "podsweep-certify").AdmissionregistrationV1().MutatingWebhookConfigurations()
	try := func(change func(*[]registrationv1.MutatingWebhook)) error {
		configuration, err := configurations.Get(t.Context(), e.WebhookConfiguration(), metav1.GetOptions{})
		require.NoError(t, err)
		change(&configuration.Webhooks)
		_, err = configurations.Update(t.Context(), configuration, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	const refusal = "may change only the caBundle"
	type hook = registrationv1.MutatingWebhook
	for i := range 2 {
		assert.NoError(t, try(func(h *[]hook) { (*h)[i].ClientConfig.CABundle = shared.Config.CAData }))
		for name, change := range map[string]func(*hook){
			"the rules":   func(h *hook) { h.Rules[0].Resources = []string{"secrets"} },
			"a selector":  func(h *hook) { h.ObjectSelector = nil },
			"the Service": func(h *hook) { h.ClientConfig.Service.Name = "other" },
			"a URL":       func(h *hook) { h.ClientConfig = registrationv1.WebhookClientConfig{URL: ptr.To("https://127.0.0.1:1")} },
			"a new field": func(h *hook) {
				h.MatchConditions = []registrationv1.MatchCondition{{Name: "never", Expression: "false"}}
			},
		} {
			assert.ErrorContains(t, try(func(h *[]hook) { change(&(*h)[i]) }), refusal, "%s of entry %d", name, i)
		}
	}
	for name, change := range map[string]func(*[]hook){
		"a third entry": func(h *[]hook) { *h = append(*h, (*h)[0]); (*h)[2].Name = "third.podsweep.test" },
		"only one":      func(h *[]hook) { *h = (*h)[:1] },
		"their order":   func(h *[]hook) { slices.Reverse(*h) },
	} {
		assert.ErrorContains(t, try(change), refusal, name)
	}
}

func TestChartWebhookStaysTrustedWhenItsManifestsAreAppliedAgain(t *testing.T) {
	e := parallel(t)
	manifests := filepath.Join(t.TempDir(), "podsweep.yaml")
	apply := func(values ...string) {
		rendered := e.Helm(slices.Concat([]string{"template", chartRelease, chartDir, "--kube-version=1.34.0"}, chartImage(t), chartValues(append(webhookAlone, values...)...))...)
		require.NoError(t, os.WriteFile(manifests, []byte(rendered), 0o600))
		e.Kubectl("apply", "--filename", manifests)
		awaitCertifyJobs(e)
		e.Kubectl("rollout", "status", "deployment/podsweep-webhook")
	}
	defer e.Run("kubectl", "delete", "--wait=false", "--filename", manifests)
	trust, stop := watchTrust(t, e)
	defer stop()
	apply()
	first := trust.await(t, e, "")
	apply("webhook.resources.requests.cpu=30m")
	assert.Equal(t, first, trust.await(t, e, ""))
	assert.Len(t, strings.Fields(e.Kubectl("get", "jobs", "--output=name")), 2, "a Job ran again, and kept the certificate")

	// Trust that is lost is reported, and comes back as doctor says.
	stop()
	e.Kubectl("delete", "mutatingwebhookconfiguration", e.WebhookConfiguration())
	apply("webhook.resources.requests.cpu=30m")
	assert.Regexp(t, `FAIL +Webhook .*no caBundle.*\n.*delete the Job`, e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace).Stdout)
	e.Kubectl("delete", "jobs", "--all")
	apply("webhook.resources.requests.cpu=30m")
	e.Await("the API server to call the webhook", e.WebhookAnswers)
}

func TestChartWebhookFollowsTheReleasesScope(t *testing.T) {
	t.Parallel()
	configuration := func(values ...string) string {
		rendered := templateChart(t, chartDir, append(chartValues(append(values, "webhook.enabled=true")...), "--show-only=templates/webhook/configuration.yaml")...)
		require.NoError(t, rendered.Err())
		return rendered.Stdout
	}
	assert.Regexp(t, `operator: In\s+values: \["a"\]`, configuration("config.namespaces={a,b}", "config.excludeNamespaces={b}"))
	assert.Regexp(t, `operator: NotIn\s+values: \["b"\]`, configuration("config.excludeNamespaces={b}"))
	assert.NotContains(t, configuration("config.teamSettings=false"), "podsweep/stop")
	assert.Contains(t, configuration("webhook.certManager=true"), `cert-manager.io/inject-ca-from: "argo/podsweep-webhook"`)

	objects := renderChart(t, "webhook.enabled=true", "webhook.certManager=true", "networkPolicy.enabled=true", "serviceMonitor.enabled=true")
	certificate := string(objects.one(t, "Certificate", "podsweep-webhook").Spec)
	assert.Contains(t, certificate, `"dnsNames":["podsweep-webhook.argo.svc"]`)
	for _, spec := range []string{certificate, string(objects.one(t, "Deployment", "podsweep-webhook").Spec)} {
		assert.Contains(t, spec, `"secretName":"podsweep-webhook-issued"`)
	}
	assert.Contains(t, string(objects.one(t, "NetworkPolicy", "podsweep-webhook").Spec), `"port":"https"`)
	objects.one(t, "PodDisruptionBudget", "podsweep-webhook")
	objects.one(t, "ServiceMonitor", "podsweep-webhook")

	for _, o := range renderChart(t, "webhook.enabled=true", "fullnameOverride="+strings.Repeat("x", 63)) {
		if o.Kind == "Service" || o.Kind == "Job" {
			assert.LessOrEqual(t, len(o.Metadata.Name), 63, o.Kind)
		}
	}
	unset := templateChart(t, chartDir, "--set", "webhook=null")
	require.NoError(t, unset.Err())
	assert.NotContains(t, unset.Stdout, "webhook", "as under --reuse-values from a chart that had none")
}
