package argo

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/util/file"
	"github.com/argoproj/argo-workflows/v3/workflow/packer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/nodes"
)

// readTyped goes through Argo's own types, so that a field that is misspelled here shows.
func readTyped(t *testing.T, w *wfv1.Workflow) *Workflow {
	t.Helper()
	data, err := json.Marshal(w)
	require.NoError(t, err)
	facts, err := readWhole(data)
	require.NoError(t, err)
	return facts
}

func TestNodesReadTheSamePlainAndCompressed(t *testing.T) {
	pod := func(phase wfv1.NodePhase, daemoned, synced *bool) wfv1.NodeStatus {
		return wfv1.NodeStatus{Type: wfv1.NodeTypePod, Phase: phase, Daemoned: daemoned, TaskResultSynced: synced, Message: strings.Repeat("x", 1000)}
	}
	w := &wfv1.Workflow{Status: wfv1.WorkflowStatus{Nodes: wfv1.Nodes{
		"running":     pod(wfv1.NodeRunning, nil, ptr.To(true)),
		"live daemon": pod(wfv1.NodeSucceeded, ptr.To(true), nil),
		"skipped":     pod(wfv1.NodeSkipped, nil, nil),
		"steps":       {Type: wfv1.NodeTypeSteps, Phase: wfv1.NodeSucceeded},
		"succeeded":   pod(wfv1.NodeSucceeded, nil, nil),
		"uploading":   pod(wfv1.NodeFailed, nil, ptr.To(false)),
		"errored":     pod(wfv1.NodeError, ptr.To(false), ptr.To(true)),
	}}}
	want := map[string]Node{
		"succeeded": {Ended: true, Succeeded: true, Saved: true},
		"uploading": {Ended: true},
		"errored":   {Ended: true, Saved: true},
	}
	assert.Equal(t, want, readTyped(t, w).Nodes)

	t.Setenv("MAX_WORKFLOW_SIZE", "2000")
	require.NoError(t, packer.CompressWorkflowIfNeeded(w))
	require.Empty(t, w.Status.Nodes)
	assert.Equal(t, want, readTyped(t, w).Nodes)

	w.Status.TaskResultsCompletionStatus = map[string]bool{"succeeded": false}
	assert.False(t, readTyped(t, w).Nodes["succeeded"].Saved, "older releases of Argo keep this in a map")
}

func TestTheStoredSpecWinsExceptForShutdown(t *testing.T) {
	facts := readTyped(t, &wfv1.Workflow{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"podsweep/keep": "true"}},
		Spec:       wfv1.WorkflowSpec{Shutdown: wfv1.ShutdownStrategyStop},
		Status: wfv1.WorkflowStatus{
			StartedAt: metav1.NewTime(moment), OffloadNodeStatusVersion: "fnv:1",
			StoredWorkflowSpec: &wfv1.WorkflowSpec{ActiveDeadlineSeconds: ptr.To[int64](60), PodGC: &wfv1.PodGC{Strategy: wfv1.PodGCOnPodSuccess}},
		},
	})
	assert.Equal(t, wfv1.ShutdownStrategyStop, facts.Shutdown)
	assert.Equal(t, wfv1.PodGCOnPodSuccess, facts.GC.Strategy)
	assert.Equal(t, time.Minute, facts.Deadline.Sub(moment))
	assert.True(t, facts.Offloaded)
	assert.True(t, facts.Keep)
}

func readCompleted(t *testing.T, status string) *Workflow {
	t.Helper()
	facts, err := readWhole([]byte(`{"metadata":{"name":"flow","uid":"u"},"status":{"phase":"Succeeded",` + status + `}}`))
	require.NoError(t, err)
	return facts
}

func TestABrokenWorkflowIsNeverTakenForCompleted(t *testing.T) {
	for status, cause := range map[string]string{
		`"finishedAt":"yesterday"`:                                     "yesterday",
		`"storedWorkflowTemplateSpec":{"podGC":{"strategy":"Always"}}`: "unknown strategy",
	} {
		facts := readCompleted(t, status)
		assert.Contains(t, facts.Fault, cause)
		assert.Equal(t, &Workflow{Name: "flow", UID: "u", Fault: facts.Fault, Course: &Course{}}, facts)
	}
}

func TestNodesThatCannotBeReadCountAsOffloaded(t *testing.T) {
	compressed := func(nodes string) string { return `"compressedNodes":"` + file.CompressEncodeString(nodes) + `"` }
	const ended = `"a":{"type":"Pod","phase":"Succeeded"}`
	whole := compressed(`{` + ended + `}`)
	for _, c := range []struct{ status, cause string }{
		{`"nodes":[]`, "status.nodes"},
		{`"nodes":{` + ended + `,"b":{"daemoned":"yes"}}`, "status.nodes"},
		{`"compressedNodes":"!"`, "status.compressedNodes"},
		{whole[:len(whole)-9] + `"`, "status.compressedNodes"},
		{compressed(`[]`), "not a JSON object"},
	} {
		facts := readCompleted(t, c.status)
		assert.Contains(t, facts.NodesFault, c.cause)
		assert.Equal(t, &Workflow{Name: "flow", UID: "u", Phase: wfv1.WorkflowSucceeded, Offloaded: true, NodesFault: facts.NodesFault}, facts)
	}
}

// A node that podsweep takes for ended and Argo does not could cost a step its pod.
func FuzzWorkflow(f *testing.F) {
	const failed = `"a":{"type":"Pod","phase":"Failed"}`
	f.Add(`{"podGC":{"strategy":"OnPodSuccess","labelSelector":{"matchLabels":{"a":"b"}}}}`, `{`+failed+`}`)
	f.Add(`{"activeDeadlineSeconds":9223372036854775807}`, `{"a":`)
	f.Add(`{"activeDeadlineSeconds":9223372036854775807}`, `{"a":{"type":"Pod","phase":"Succeeded","daemoned":true,"taskResultSynced":false}}`)
	f.Add(`{"podGC":{"deleteDelayDuration":"-5"}}`, `{`+failed+`,"a":{"type":"Pod","phase":"Running"}}`)
	f.Add(`{}`, `{`+failed+`}0`)
	// Argo's own compressor sets up megabytes of buffers for each input.
	zipper := gzip.NewWriter(nil)
	f.Fuzz(func(t *testing.T, spec, nodes string) {
		var zipped bytes.Buffer
		zipper.Reset(&zipped)
		_, err := zipper.Write([]byte(nodes))
		require.NoError(t, errors.Join(err, zipper.Close()))
		if !json.Valid([]byte(spec)) {
			spec = "{}"
		}
		facts, err := readWhole([]byte(`{"metadata":{"name":"flow"},"spec":` + spec +
			`,"status":{"phase":"Failed","startedAt":"2030-01-01T00:00:00Z","compressedNodes":"` + base64.StdEncoding.EncodeToString(zipped.Bytes()) + `"}}`))
		require.NoError(t, err)
		assert.Equal(t, "flow", facts.Name)
		assert.Equal(t, facts.Fault == "", facts.Completed())
		assert.True(t, facts.Deadline.IsZero() || !facts.Deadline.Before(moment), "the deadline overflowed")
		assert.GreaterOrEqual(t, ptr.Deref(facts.GC.Delay, 0), time.Duration(0))
		if facts.Fault != "" || facts.Offloaded {
			assert.Empty(t, facts.Nodes)
			return
		}

		require.True(t, json.Valid([]byte(nodes)))
		var status wfv1.WorkflowStatus
		if json.Unmarshal([]byte(nodes), &status.Nodes) != nil || !utf8.ValidString(nodes) {
			// The fault is in a field that podsweep does not read, or in an ID that no pod can have.
			return
		}
		want := map[string]Node{}
		for id, node := range status.Nodes {
			if node.Type == wfv1.NodeTypePod && node.Phase.Completed() && !node.IsDaemoned() {
				want[id] = Node{Ended: true, Succeeded: node.Succeeded(), Saved: !status.IsTaskResultIncomplete(id)}
			}
		}
		assert.Equal(t, want, facts.Nodes)
	})
}

// readWhole also reads the nodes of a large workflow, as the store does.
func readWhole(data json.RawMessage) (*Workflow, error) {
	w, large, err := ReadWorkflow(data)
	if large != nil {
		w = w.WithNodes(large.Read(nodes.All))
	}
	return w, err
}
