//go:build e2e

// Package e2e tests podsweep on a real cluster, beside Argo's own controller.
package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	cluster.Main(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}

// parallel starts a test that keeps to its own namespace.
func parallel(t *testing.T) *testenv.Env {
	t.Helper()
	t.Parallel()
	return testenv.New(t, shared)
}

// alone starts a test that others would feel: one that stops the API server or the kubelet, or acts in all namespaces.
// Go runs these one at a time, before the parallel ones.
func alone(t *testing.T) *testenv.Env {
	t.Helper()
	return testenv.New(t, shared)
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return content
}
