package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	// maxRequestBytes is the API server's own limit, and twice what etcd stores.
	maxRequestBytes = 3 << 20
	// These bound memory and time, as two bytes of JSON can stand for a whole container.
	maxCommas     = 100_000
	maxContainers = 256
)

var podKind = metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}

// answer allows the pod whatever happens.
func (w *Webhook) answer(called entry, out http.ResponseWriter, in *http.Request) {
	defer prometheus.NewTimer(w.metrics.duration).ObserveDuration()
	response := &admissionv1.AdmissionResponse{Allowed: true}
	result, err := w.review(called, markFor(in.Host), http.MaxBytesReader(out, in.Body, maxRequestBytes), response)
	if err != nil {
		w.log.WithError(err).Warn("Could not process a pod; allowed it unchanged")
	}
	w.metrics.reviews.WithLabelValues(string(result)).Inc()

	out.Header().Set("Content-Type", "application/json")
	kind := metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}
	if err := json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: kind, Response: response}); err != nil {
		w.log.WithError(err).Warn("Cannot answer the API server")
	}
}

// review gives the response its patch last, so that a fault leaves it with none.
func (w *Webhook) review(called entry, m mark, body io.Reader, response *admissionv1.AdmissionResponse) (result outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			result, err = failed, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	request, err := readRequest(body)
	if response.UID = request.UID; err != nil {
		return failed, fmt.Errorf("read the request: %w", err)
	}
	if request.Operation != admissionv1.Create || request.Kind != podKind || request.SubResource != "" {
		return unchanged, nil
	}

	result, operations := w.decide(called, m, &request)
	if len(operations) == 0 {
		return result, nil
	}
	encoded, err := json.Marshal(operations)
	if err != nil {
		return failed, fmt.Errorf("encode the patch: %w", err)
	}
	response.Patch, response.PatchType = encoded, ptr.To(admissionv1.PatchTypeJSONPatch)
	return result, nil
}

func (w *Webhook) decide(called entry, m mark, request *podRequest) (outcome, patch) {
	pod := &request.Pod
	secondPass := m.on(pod)
	if (called == moveEntry && !secondPass) || (called == markEntry && secondPass) {
		return unchanged, nil
	}
	draft := argo.ReadDraft(pod, w.options.Settings.Recipes)
	mode := policy.NativeMode(draft, w.options.Settings.TeamSettings, w.options.Observe)
	if mode == settings.Off || !w.serves(request.Namespace, pod, draft) {
		return unchanged, nil
	}
	if !secondPass {
		// Even a pod with nothing to move is marked, as its sidecar may be yet to come.
		return marked, m.marking(pod, called)
	}

	natives := policy.Natives(draft)
	if len(natives) == 0 {
		return unchanged, nil
	}
	change, result, done := noting, observed, "Would make sidecars native"
	if mode == settings.Enforce {
		change, result, done = moving, moved, "Made sidecars native"
	}
	w.log.WithFields(logrus.Fields{
		"namespace": request.Namespace, "pod": cmp.Or(pod.Name, pod.GenerateName), "workflow": pod.Labels[argo.WorkflowLabel],
		"container": strings.Join(natives, ","), "dryRun": ptr.Deref(request.DryRun, false),
	}).Info(done)
	return result, change(pod, natives)
}

// podRequest has its object decoded in the same pass, since each pod's creation waits for that.
type podRequest struct {
	admissionv1.AdmissionRequest
	Pod corev1.Pod `json:"object"`
}

// readRequest returns as much as it could read, even with an error.
func readRequest(body io.Reader) (podRequest, error) {
	var review struct {
		Request podRequest `json:"request"`
	}
	data, err := io.ReadAll(body)
	if err == nil && bytes.Count(data, []byte(",")) > maxCommas {
		err = fmt.Errorf("it has more than %d commas", maxCommas)
	}
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(data, &review)
	}
	switch spec := &review.Request.Pod.Spec; {
	case err != nil:
	case review.Request.UID == "":
		err = errors.New("it is not an AdmissionReview")
	case len(spec.InitContainers)+len(spec.Containers) > maxContainers:
		err = fmt.Errorf("its pod has more than %d containers", maxContainers)
	}
	return review.Request, err
}

func (w *Webhook) serves(namespace string, pod *corev1.Pod, draft argo.Draft) bool {
	return w.options.Settings.ServesNamespace(namespace) &&
		w.selector.Matches(labels.Set(pod.Labels)) &&
		ptr.Deref(w.options.Settings.Argo.InstanceID, draft.Instance) == draft.Instance
}
