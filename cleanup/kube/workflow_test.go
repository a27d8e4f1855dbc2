package kube

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/packer"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/nodes"
	"github.com/podsweep/podsweep/test/samples"
)

// BenchmarkLargeWorkflow reports how many times as fast as Argo's packer podsweep reads a workflow of 10,000 compressed nodes, 100 of which have pods.
func BenchmarkLargeWorkflow(b *testing.B) {
	steps := samples.FanOut("large", 10_000)
	wanted := sets.New(slices.Sorted(maps.Keys(steps))[:100]...)
	data, err := json.Marshal(wfv1.Workflow{Status: wfv1.WorkflowStatus{CompressedNodes: samples.Compressed(steps)}})
	require.NoError(b, err)

	b.Run("gzip", func(b *testing.B) {
		var ours, argos time.Duration
		for b.Loop() {
			began := time.Now()
			w, err := ReadWorkflow(data)
			require.NoError(b, err)
			require.Len(b, w.Text.Read(nodes.Among(wanted)).Ended, len(wanted))
			ours += time.Since(began)

			began = time.Now()
			var whole wfv1.Workflow
			require.NoError(b, json.Unmarshal(data, &whole))
			require.NoError(b, packer.DecompressWorkflow(&whole))
			require.Len(b, whole.Status.Nodes, len(steps))
			argos += time.Since(began)
		}
		b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
		b.ReportMetric(float64(argos)/float64(ours), "x-packer")
	})
}
