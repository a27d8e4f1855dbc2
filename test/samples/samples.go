// Package samples makes objects, and a server that lists them, for the tests that need no cluster.
package samples

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// PodWithLeftover is pod i of workflow ns/flow. Its main has exited, and its proxy runs.
func PodWithLeftover(i int, node string) corev1.Pod {
	return corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: strconv.Itoa(i), UID: types.UID(strconv.Itoa(i)), ResourceVersion: "1",
			Labels:          map[string]string{argo.WorkflowLabel: "flow"},
			Annotations:     map[string]string{"workflows.argoproj.io/node-id": strconv.Itoa(i)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: "flow", UID: "flow", Controller: ptr.To(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main"}, {Name: "proxy"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}},
			{Name: "proxy", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
		}},
	}
}

// API lists pods, and workflow ns/flow with more of its fields if they are given, each followed by a comma.
// Its watches stay silent. It is for faults and for the form of requests, which go to other.
func API(pods []corev1.Pod, workflowFields string, other http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Query().Has("watch"):
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case r.URL.Path == "/api/v1/pods":
			_ = json.NewEncoder(w).Encode(corev1.PodList{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}, ListMeta: metav1.ListMeta{ResourceVersion: "1"}, Items: pods,
			})
		case r.URL.Path == "/api/v1/namespaces":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "NamespaceList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "ns"}}]}`)
		case r.URL.Path == "/api/v1/namespaces/ns":
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ns", "resourceVersion": "1"}}`)
		case r.URL.Path == "/apis/argoproj.io/v1alpha1/workflows":
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [{%s "metadata": {"namespace": "ns", "name": "flow", "uid": "flow"}}]}`, workflowFields)
		default:
			other.ServeHTTP(w, r)
		}
	})
}
