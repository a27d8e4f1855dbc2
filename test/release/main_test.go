//go:build e2e

// Package release tests, on a real cluster, the ways to ship podsweep that take minutes to build.
package release

import (
	"testing"

	"github.com/podsweep/podsweep/test/cluster"
)

// meshed is a workflow that cannot finish until its sidecar gets TERM.
const meshed = "../e2e/testdata/meshed.yaml"

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	cluster.Main(func(c *cluster.Cluster) int {
		shared = c
		return m.Run()
	})
}
