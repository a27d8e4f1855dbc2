//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
)

var (
	podDeletes = apiproxy.Is("delete", "pods")
	podPatches = apiproxy.Is("patch", "pods")
)

// podWrites leaves execs out.
var podWrites apiproxy.Match = func(r apiproxy.Request) bool { return r.Resource == "pods" && apiproxy.Writes(r) }

func deleteOptions(t *testing.T, request apiproxy.Request) (options metav1.DeleteOptions) {
	t.Helper()
	require.NoError(t, json.Unmarshal(request.Body, &options))
	return options
}

// signOfLife is podsweep's write to its state ConfigMap, which comes whether or not there is work.
func signOfLife(r apiproxy.Request) bool { return r.Verb == "patch" && r.Resource == "configmaps" }
