package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	stepMetadata = `"labels": {"workflows.argoproj.io/workflow": "w", "team": "data"}, "annotations": {"workflows.argoproj.io/node-id": "n"%s}`
	istio        = `{"name": "istio-proxy", "future": {"size": 12345678901234567890, "list": [null]}}`
)

func step(annotations, spec string) string {
	return `{"metadata": {` + fmt.Sprintf(stepMetadata, annotations) + `}, "spec": {` + spec + `}}`
}

var meshedStep = step("", `"containers": [`+istio+`, {"name": "main"}]`)

func creation(pod string) string {
	return `{"request": {"uid": "id", "namespace": "data", "operation": "CREATE", "kind": {"version": "v1", "kind": "Pod"}, "object": ` + pod + `}}`
}

func newWebhook(t testing.TB, options Options) (*Webhook, *test.Hook) {
	t.Helper()
	log, lines := test.NewNullLogger()
	w, err := New(options, log)
	require.NoError(t, err)
	return w, lines
}

// ask also checks that the pod is allowed.
func ask(t testing.TB, w *Webhook, called entry, body io.Reader) *admissionv1.AdmissionResponse {
	t.Helper()
	answer := httptest.NewRecorder()
	w.answer(called, answer, httptest.NewRequest(http.MethodPost, string(called), body))
	require.Equal(t, http.StatusOK, answer.Code)
	var review admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &review))
	require.True(t, review.Response.Allowed)
	return review.Response
}

// admit makes the calls that the API server makes under the chart's configuration, and clears the mark as it does.
func admit(t testing.TB, w *Webhook, pod string) string {
	t.Helper()
	require.Equal(t, pod, call(t, w, moveEntry, pod), "nothing moves in the first pass")
	withMark := call(t, w, markEntry, pod)
	if done := call(t, w, moveEntry, withMark); done != withMark {
		stored, err := jsonpatch.MergePatch([]byte(done), []byte(`{"metadata": {"selfLink": null}}`))
		require.NoError(t, err)
		return string(stored)
	}
	return pod
}

// call applies the answer with the library that the API server uses.
func call(t testing.TB, w *Webhook, called entry, pod string) string {
	t.Helper()
	response := ask(t, w, called, strings.NewReader(creation(pod)))
	if response.Patch == nil {
		return pod
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	require.NoError(t, err)
	patched, err := patch.Apply([]byte(pod))
	require.NoError(t, err, "%s", response.Patch)
	return string(patched)
}

func TestAMovedContainerKeepsFieldsThatPodsweepDoesNotKnow(t *testing.T) {
	w, _ := newWebhook(t, Options{})
	got := admit(t, w, meshedStep)
	native := strings.Replace(istio, "{", `{"restartPolicy": "Always", `, 1)
	assert.JSONEq(t, step(`, "podsweep/moved": "istio-proxy"`, `"initContainers": [`+native+`], "containers": [{"name": "main"}]`), got)
	assert.Contains(t, got, "12345678901234567890")
	for _, o := range []outcome{unchanged, marked, moved} {
		assert.EqualValues(t, 1, testutil.ToFloat64(w.metrics.reviews.WithLabelValues(string(o))), o)
	}
}

func TestAnArtifactGCPodMayHaveNoAnnotations(t *testing.T) {
	w, _ := newWebhook(t, Options{})
	assert.Contains(t, admit(t, w, `{"metadata": {"labels": {"workflows.argoproj.io/workflow": "w", "workflows.argoproj.io/component": "artifact-gc"},
		"ownerReferences": [{"apiVersion": "argoproj.io/v1alpha1", "kind": "WorkflowArtifactGCTask"}]},
		"spec": {"containers": [{"name": "main"}, `+istio+`]}}`), `"annotations":{"podsweep/moved":"istio-proxy"}`)
}

func TestTheMarkOfAnotherReleaseDoesNotCountAndIsKept(t *testing.T) {
	w, _ := newWebhook(t, Options{})
	theirs := strings.Replace(meshedStep, `"labels"`, `"selfLink": "podsweep:other.argo.svc:443", "labels"`, 1)
	assert.Equal(t, theirs, call(t, w, moveEntry, theirs))
	both := call(t, w, markEntry, theirs)
	assert.Contains(t, both, "podsweep:other.argo.svc:443")
	assert.Equal(t, both, call(t, w, markEntry, both), "the entry that marks never moves")
	assert.Contains(t, call(t, w, moveEntry, both), sidecar.MovedKey)
}

func TestASoleEntryRemovesOnlyAPreemptionPolicyThatIsTheDefault(t *testing.T) {
	w, _ := newWebhook(t, Options{})
	with := func(policy string) string {
		return step("", `"preemptionPolicy": "`+policy+`", "containers": [`+istio+`, {"name": "main"}]`)
	}
	assert.NotContains(t, call(t, w, soleEntry, with("PreemptLowerPriority")), "preemptionPolicy")
	assert.Contains(t, call(t, w, soleEntry, with("Never")), "preemptionPolicy")
	assert.Contains(t, call(t, w, markEntry, with("PreemptLowerPriority")), "preemptionPolicy")
}

func TestObservingOnlyNotes(t *testing.T) {
	w, _ := newWebhook(t, Options{Observe: true})
	got := admit(t, w, meshedStep)
	assert.JSONEq(t, strings.Replace(meshedStep, `"n"`, `"n", "podsweep/would-move": "istio-proxy"`, 1), got)
}

func TestOnlyTheCreationOfAPodInScopeIsChanged(t *testing.T) {
	for name, c := range map[string]struct {
		config settings.Settings
		want   bool
	}{
		"in scope":          {settings.Settings{Namespaces: []string{"data"}, Selector: "team=data", Argo: settings.Argo{InstanceID: ptr.To("")}}, true},
		"another namespace": {settings.Settings{Namespaces: []string{"ml"}}, false},
		"excluded":          {settings.Settings{ExcludeNamespaces: []string{"data"}}, false},
		"not selected":      {settings.Settings{Selector: "team=ml"}, false},
		"another instance":  {settings.Settings{Argo: settings.Argo{InstanceID: ptr.To("blue")}}, false},
	} {
		w, _ := newWebhook(t, Options{Settings: c.config})
		assert.Equal(t, c.want, call(t, w, markEntry, meshedStep) != meshedStep, name)
		assert.Equal(t, c.want, admit(t, w, meshedStep) != meshedStep, name)
	}
	w, _ := newWebhook(t, Options{})
	for from, to := range map[string]string{`"CREATE"`: `"UPDATE"`, `"Pod"`: `"Deployment"`, `"uid"`: `"subResource": "eviction", "uid"`} {
		response := ask(t, w, markEntry, strings.NewReader(strings.Replace(creation(meshedStep), from, to, 1)))
		assert.Nil(t, response.Patch, to)
		assert.EqualValues(t, "id", response.UID, to)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAFaultLeavesThePodAsItWasAndNamesItsCause(t *testing.T) {
	crowded := func(count int) io.Reader {
		return strings.NewReader(creation(step("", `"containers": [`+strings.Repeat("{},", count)+istio+`]`)))
	}
	for cause, body := range map[string]io.Reader{
		"unexpected end":           strings.NewReader(creation(meshedStep)[:100]),
		"not an AdmissionReview":   strings.NewReader("{}"),
		"cannot unmarshal":         strings.NewReader(creation(step("", `"containers": 7`))),
		"request body too large":   readerFunc(func(endless []byte) (int, error) { return len(endless), nil }),
		"more than 100000 commas":  crowded(maxCommas),
		"more than 256 containers": crowded(maxContainers),
		"panic: a bug":             readerFunc(func([]byte) (int, error) { panic("a bug") }),
	} {
		w, lines := newWebhook(t, Options{})
		assert.Nil(t, ask(t, w, soleEntry, body).Patch, cause)
		assert.Contains(t, fmt.Sprint(lines.LastEntry().Data["error"]), cause)
		assert.EqualValues(t, 1, testutil.ToFloat64(w.metrics.reviews.WithLabelValues(string(failed))), cause)
	}
}

// FuzzReview holds that any request is allowed, with no panic.
func FuzzReview(f *testing.F) {
	f.Add([]byte(creation(meshedStep)))
	f.Add([]byte(creation("null")))
	f.Add([]byte(creation(step("", `"initContainers": [{"name": "init", "env": [{"name": "ARGO_TEMPLATE", "value": "{\"daemon\": true}"}]}], "containers": [null, `+istio+`]`))))
	w, lines := newWebhook(f, Options{})
	f.Add([]byte(creation(call(f, w, markEntry, meshedStep))))
	f.Fuzz(func(t *testing.T, body []byte) {
		lines.Reset()
		for _, called := range []entry{moveEntry, markEntry, soleEntry} {
			ask(t, w, called, bytes.NewReader(body))
		}
		for _, line := range lines.AllEntries() {
			require.NotContains(t, fmt.Sprint(line.Data["error"]), "runtime/debug.Stack")
		}
	})
}

// FuzzPatch holds that the patch applies to any pod, loses no container, and leaves the others in their order.
// Each letter of a list is a container, and the first two are known to be a mesh proxy and a proxy that stays.
func FuzzPatch(f *testing.F) {
	f.Add("", "mAx", "x", "")
	f.Add("ixAi", "AxmB", "x", "A,x")
	f.Add("Axi", "m", "", "x,A")
	f.Add("", "xmxy", "y,x", "x")
	known := strings.NewReplacer("A", "istio-proxy", "B", "daprd", "m", "main")
	list := func(letters string) (containers []corev1.Container) {
		for _, letter := range letters {
			containers = append(containers, corev1.Container{Name: known.Replace(string(letter))})
		}
		return containers
	}
	f.Fuzz(func(t *testing.T, inits, containers, asked, noted string) {
		var pod, got corev1.Pod
		require.NoError(t, json.Unmarshal([]byte(meshedStep), &pod))
		pod.Spec = corev1.PodSpec{InitContainers: list(inits), Containers: list(containers)}
		pod.Annotations[sidecar.NativeKey], pod.Annotations[sidecar.MovedKey] = known.Replace(asked), known.Replace(noted)
		text, err := json.Marshal(pod)
		require.NoError(t, err)
		w, _ := newWebhook(t, Options{})
		patched := admit(t, w, string(text))
		if patched == string(text) {
			return
		}

		require.NoError(t, json.Unmarshal([]byte(patched), &got))
		natives := sidecar.Listed(&got, sidecar.MovedKey)
		require.NotContains(t, natives, "main")
		require.GreaterOrEqual(t, len(got.Spec.InitContainers), len(natives))
		for i, c := range got.Spec.InitContainers[len(got.Spec.InitContainers)-len(natives):] {
			require.Equal(t, corev1.Container{Name: natives[i], RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}, c)
		}
		others := func(pod corev1.Pod) (names []string) {
			for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
				if !slices.Contains(natives, c.Name) && !slices.Contains(names, c.Name) {
					names = append(names, c.Name)
				}
			}
			return names
		}
		require.Equal(t, others(pod), others(got))
		require.Len(t, slices.Concat(got.Spec.InitContainers, got.Spec.Containers), len(pod.Spec.InitContainers)+len(pod.Spec.Containers))
	})
}
