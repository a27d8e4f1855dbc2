package kube

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/test/execserver"
)

var web = PodRef{Namespace: "ns", Name: "web", UID: "first"}

// clientOf returns a client of a server that answers as JSON, and the count of its requests.
func clientOf(t *testing.T, serve http.HandlerFunc) (*Client, *atomic.Int64) {
	t.Helper()
	var requests atomic.Int64
	server := execserver.Start(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		serve(w, r)
	}))
	client, err := New(server.Config(), 0, 0)
	require.NoError(t, err)
	return client, &requests
}

func refusing(err *apierrors.StatusError) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { execserver.WriteStatus(w, err.Status()) }
}

func TestOnlyTheAPIServersOwnWordMeansGone(t *testing.T) {
	for name, c := range map[string]struct {
		serve http.HandlerFunc
		gone  bool
	}{
		"it names the object":        {refusing(apierrors.NewNotFound(corev1.Resource("pods"), web.Name)), true},
		"it names another":           {refusing(apierrors.NewNotFound(corev1.Resource("namespaces"), web.Namespace)), false},
		"a proxy does not know what": {http.NotFound, false},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := clientOf(t, c.serve)
			ctx := t.Context()
			_, get := client.GetPod(ctx, web)
			_, patch := client.PatchPod(ctx, web, PodPatch{})
			_, remove := client.DeletePod(ctx, web, Deletion{})
			_, workflow := client.GetWorkflow(ctx, web.Namespace, web.Name)
			lost, host := client.HostLost(ctx, web.Name)
			for _, err := range []error{get, patch, remove, workflow, host} {
				assert.Equal(t, c.gone, err == nil, "%v", err)
			}
			assert.Equal(t, c.gone, lost)
		})
	}
}

func TestAWriteWithNoUIDIsNeverSent(t *testing.T) {
	client, requests := clientOf(t, http.NotFound)
	unbound := PodRef{Namespace: "ns", Name: "web"}
	_, err := client.DeletePod(t.Context(), unbound, Deletion{})
	require.ErrorContains(t, err, "no UID")
	_, err = client.PatchPod(t.Context(), unbound, PodPatch{})
	require.ErrorContains(t, err, "no UID")
	assert.Zero(t, requests.Load())
}

func TestOnlyAForcedDeleteHasNoGrace(t *testing.T) {
	for deletion, seconds := range map[Deletion]int64{{}: 1, {Grace: 1500 * time.Millisecond}: 2, {Grace: time.Minute, Force: true}: 0} {
		client, _ := clientOf(t, func(_ http.ResponseWriter, r *http.Request) {
			var options metav1.DeleteOptions
			assert.NoError(t, json.NewDecoder(r.Body).Decode(&options))
			assert.Equal(t, &seconds, options.GracePeriodSeconds)
			assert.Equal(t, &metav1.Preconditions{UID: &web.UID}, options.Preconditions)
			assert.Nil(t, options.PropagationPolicy)
		})
		found, err := client.DeletePod(t.Context(), web, deletion)
		require.NoError(t, err)
		assert.True(t, found)
	}
}

func TestAConflictOnDeleteMeansGoneOnlyForASuccessor(t *testing.T) {
	for live, gone := range map[types.UID]bool{web.UID: false, "successor": true} {
		client, _ := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodDelete {
				refusing(apierrors.NewConflict(corev1.Resource("pods"), web.Name, assert.AnError))(w, r)
				return
			}
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"uid": %q}}`, live)
		})
		found, err := client.DeletePod(t.Context(), web, Deletion{})
		assert.False(t, found)
		assert.Equal(t, !gone, apierrors.IsConflict(err))
	}
}

func TestARequestLeavesItsRetryToThePool(t *testing.T) {
	client, requests := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "1")
		refusing(apierrors.NewTooManyRequests("busy", 1))(w, r)
	})
	_, err := client.GetPod(t.Context(), web)
	assert.True(t, apierrors.IsTooManyRequests(err), "%v", err)
	assert.EqualValues(t, 1, requests.Load())
}

func TestAListOfWorkflowsIsWholeOrFails(t *testing.T) {
	const first = `{"metadata": {"resourceVersion": "7", "continue": "more"}, "items": [{"metadata": {"name": "odd"}, "spec": 1}]}`
	for second, whole := range map[string]bool{
		`{"items": [{"metadata": {"name": "plain"}}], "metadata": {"resourceVersion": "7"}}`: true,
		`{"metadata": {"resourceVersion": "7"}, "items": [{"metadata": {"name": "plain"}}`:   false,
		`{"message": "from a proxy"}`: false,
	} {
		client, _ := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, map[string]string{"": first, "more": second}[r.URL.Query().Get("continue")])
		})
		listed, version, err := client.Workflows(Query{}).List(t.Context())
		if !whole {
			assert.Error(t, err, second)
			assert.Empty(t, listed)
			continue
		}
		require.NoError(t, err)
		require.Len(t, listed, 2)
		assert.NotEmpty(t, listed[0].Fault, "one that does not decode is listed with its fault")
		assert.Equal(t, []string{"plain", "7"}, []string{listed[1].Name, version})
	}
}
