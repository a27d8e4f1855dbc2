//go:build e2e

package e2e

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

type webhookEntries = []registrationv1.MutatingWebhook

// changeWebhook returns before the API server has taken up the change.
func changeWebhook(t *testing.T, e *testenv.Env, change func(webhookEntries) webhookEntries) {
	t.Helper()
	configurations := shared.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(t.Context(), e.WebhookConfiguration(), metav1.GetOptions{})
	require.NoError(t, err)
	configuration.Webhooks = change(configuration.Webhooks)
	_, err = configurations.Update(t.Context(), configuration, metav1.UpdateOptions{})
	require.NoError(t, err)
}

// webhookRelay stands before the webhook. It answers some calls as a replica does that knows only /mutate.
type webhookRelay struct {
	// lost has a bit for each of those calls, the lowest for the first since calls was reset.
	lost, calls atomic.Int32
}

func relayWebhook(t *testing.T, e *testenv.Env) *webhookRelay {
	t.Helper()
	relay := &webhookRelay{}
	changeWebhook(t, e, func(entries webhookEntries) webhookEntries {
		first, err := url.Parse(*entries[0].ClientConfig.URL)
		require.NoError(t, err)
		target := &url.URL{Scheme: first.Scheme, Host: first.Host}
		forward := httputil.NewSingleHostReverseProxy(target)
		forward.Transport, err = rest.TransportFor(&rest.Config{TLSClientConfig: shared.Config.TLSClientConfig})
		require.NoError(t, err)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
			if relay.lost.Load()>>(relay.calls.Add(1)-1)&1 == 1 {
				http.NotFound(out, in)
				return
			}
			forward.ServeHTTP(out, in)
		}))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{shared.Certificate}}
		server.StartTLS()
		t.Cleanup(server.Close)
		for _, entry := range entries {
			*entry.ClientConfig.URL = strings.Replace(*entry.ClientConfig.URL, target.String(), server.URL, 1)
		}
		return entries
	})
	e.Await("the API server to call the relay", func() bool { return e.WebhookAnswers() && relay.calls.Load() > 0 })
	return relay
}

func TestWebhookLeavesAPodWholeWhicheverCallsFail(t *testing.T) {
	const firstMove, mark, secondMove = 1, 2, 4
	e := parallel(t)
	// With no token to mount, only the mark brings a second pass about.
	model := argo.BlankStep("step")
	model.Annotations[nativeKey] = "logs"
	model.Spec.SchedulerName, model.Spec.AutomountServiceAccountToken = "none", ptr.To(false)
	model.Spec.Containers = []corev1.Container{{Name: "main", Image: cluster.BusyboxImage}}
	create := func() *corev1.Pod {
		pod, err := e.Pods.Create(t.Context(), model, metav1.CreateOptions{})
		require.NoError(t, err)
		return e.Pod(pod.Name)
	}
	e.OnPodCreate(beforeOurs, injector("logs", false))
	plain := create()
	e.StartWebhook()
	relay := relayWebhook(t, e)

	for lost := range int32(firstMove + mark + secondMove + 1) {
		relay.lost.Store(lost)
		relay.calls.Store(0)
		pod := create()
		assert.Empty(t, pod.GetSelfLink(), "lost calls %03b", lost)
		if lost&(mark|secondMove) == 0 {
			assert.Equal(t, "logs-init logs* | main", layoutOf(pod), "lost calls %03b", lost)
			assert.EqualValues(t, 3, relay.calls.Load())
			continue
		}
		assert.Equal(t, plain.Spec, pod.Spec, "lost calls %03b", lost)
		assert.Equal(t, plain.Annotations, pod.Annotations, "lost calls %03b", lost)
		assert.Equal(t, plain.Labels, pod.Labels, "lost calls %03b", lost)
	}
}

func TestWebhookIgnoresAMarkThatComesWithThePod(t *testing.T) {
	e := parallel(t)
	e.StartWebhook()
	e.OnPodCreate(beforeOurs, injector("logs", false))
	// A dry run is not stored, so its answer still has the mark.
	want, marked := admittedStep(t, e, func(*corev1.Pod) {})
	require.Contains(t, marked.GetSelfLink(), "podsweep")

	// A move in the first pass would have the injector inject again, and the pod would be refused.
	layout, _ := admittedStep(t, e, func(pod *corev1.Pod) { pod.ObjectMeta = *marked.ObjectMeta.DeepCopy() })
	assert.Equal(t, "logs-init logs* | main", want)
	assert.Equal(t, want, layout)
}

func TestWebhookHasTheLastWordUnderAConfigurationWithOneEntry(t *testing.T) {
	e := parallel(t)
	noToken := func(pod *corev1.Pod) { pod.Spec.AutomountServiceAccountToken = ptr.To(false) }
	e.OnPodCreate(beforeOurs, injector("logs", false))
	_, plain := admittedStep(t, e, noToken)
	e.StartWebhook()

	changeWebhook(t, e, func(entries webhookEntries) webhookEntries { return entries[:1] })
	e.Await("the API server to drop the entry that marks", func() bool { return !e.WebhookAnswers() })
	assert.Regexp(t, `FAIL +Webhook .*gets no second call`, e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace).Stdout)

	changeWebhook(t, e, func(entries webhookEntries) webhookEntries {
		address := entries[0].ClientConfig.URL
		*address = strings.Replace(*address, "/move", "/mutate", 1)
		return entries
	})
	e.Await("the API server to call /mutate", e.WebhookAnswers)
	layout, pod := admittedStep(t, e, noToken)
	assert.Equal(t, "logs-init logs* | main", layout)
	require.NotNil(t, plain.Spec.PreemptionPolicy)
	assert.Equal(t, plain.Spec.PreemptionPolicy, pod.Spec.PreemptionPolicy)
}
