package doctor

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/samples"
)

func doctorOf(t *testing.T, server http.HandlerFunc) doctor {
	t.Helper()
	api := httptest.NewServer(server)
	t.Cleanup(api.Close)
	client, err := kube.New(&rest.Config{Host: api.URL}, 0, 0)
	require.NoError(t, err)
	return doctor{client: client, scope: scope.Scope{Settings: settings.Default()}}
}

func answerWith[T any](w http.ResponseWriter, code int, object T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(object)
}

func answerWithError(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	answerWith(w, int(status.Code), status)
}

func TestDoctorJudgesAdmissionOnlyByAPodThatIsStillThere(t *testing.T) {
	pod, successor := samples.PodWithLeftover(0, "node"), samples.PodWithLeftover(0, "node")
	successor.UID = "successor"
	notFound := apierrors.NewNotFound(corev1.Resource("pods"), pod.Name)
	otherUID := apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, pod.Name, field.ErrorList{field.Invalid(field.NewPath("metadata", "uid"), pod.UID, "field is immutable")})
	unsigned := apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, assert.AnError)

	for name, c := range map[string]struct {
		patch  *apierrors.StatusError
		live   *corev1.Pod
		want   Verdict
		detail string
	}{
		"a pod that has gone shows nothing":   {notFound, nil, Skip, "the pod was deleted"},
		"nor does one that has been replaced": {otherUID, &successor, Skip, "the pod was deleted"},
		"a refusal for one that stays counts": {unsigned, &pod, Fail, assert.AnError.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			d := doctorOf(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.Method == http.MethodPatch:
					assert.Equal(t, metav1.DryRunAll, r.URL.Query().Get("dryRun"))
					answerWithError(w, c.patch)
				case c.live == nil:
					answerWithError(w, notFound)
				default:
					answerWith(w, http.StatusOK, c.live)
				}
			})
			finding := d.checkAdmission(t.Context(), pod.DeepCopy(), "proxy")
			assert.Equal(t, c.want, finding.Verdict)
			assert.Contains(t, finding.Detail, c.detail)
		})
	}
}

func TestDoctorTriesNothingOnceThePodThatItPickedHasGone(t *testing.T) {
	picked, foreign := samples.PodWithLeftover(0, "node"), samples.PodWithLeftover(0, "node")
	foreign.UID, foreign.Labels = "foreign", nil
	for name, byName := range map[string][]corev1.Pod{"deleted": nil, "replaced": {foreign}} {
		t.Run(name, func(t *testing.T) {
			d := doctorOf(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/api/v1/namespaces/ns/pods", r.URL.Path, "only lists are expected")
				list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, Items: byName}
				if r.URL.Query().Has("labelSelector") {
					list.Items = []corev1.Pod{picked}
				}
				answerWith(w, http.StatusOK, list)
			})
			var verdicts []Verdict
			d.found = func(f Finding) { verdicts = append(verdicts, f.Verdict) }
			_, err := d.samplePod(t.Context(), "ns", "")
			require.Error(t, err)
			d.cannotCheckStopping(err, false)
			assert.Equal(t, []Verdict{Skip, Skip}, verdicts)
		})
	}
}

func TestAPolicyThatRefusesTheProbeIsNoFaultOfTheWebhook(t *testing.T) {
	refusal := apierrors.NewForbidden(corev1.Resource("pods"), "probe", assert.AnError)
	// A ValidatingAdmissionPolicy does this to it.
	refusal.ErrStatus.Reason, refusal.ErrStatus.Code = metav1.StatusReasonInvalid, http.StatusUnprocessableEntity
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: "only our registry"}}
	assert.False(t, spoilt(refusal))
	assert.True(t, spoilt(apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "probe", field.ErrorList{field.Duplicate(field.NewPath("spec", "initContainers").Index(1).Child("name"), "proxy")})))
}

func TestAMissingConfigMapFailsOnlyWhereItPausesDeletion(t *testing.T) {
	d := doctorOf(t, func(w http.ResponseWriter, _ *http.Request) {
		answerWith(w, http.StatusOK, corev1.ConfigMapList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}})
	})
	for mode, want := range map[settings.Mode]Verdict{settings.Enforce: Fail, settings.Off: Warn} {
		d.scope.GC = mode
		finding := d.checkSettings(t.Context())
		assert.Equal(t, want, finding.Verdict, mode)
		assert.Contains(t, finding.Remedy, "has no ConfigMap")
	}
}

func TestTheWebhooksProbeDoesNotCopyAPodsWordToBeLeftAlone(t *testing.T) {
	sample := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "data", "podsweep/stop": "off"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
	}
	copied := probePod("data", sample).Labels
	assert.Contains(t, copied, "team")
	assert.NotContains(t, copied, "podsweep/stop")
}
