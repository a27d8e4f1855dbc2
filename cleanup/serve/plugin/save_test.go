package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	executorplugins "github.com/argoproj/argo-workflows/v3/pkg/plugins/executor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type workflowChange func(*wfv1.Workflow)

func pluginTemplate(name, plugin string) wfv1.Template {
	return wfv1.Template{Name: name, Plugin: &wfv1.Plugin{Object: wfv1.Object{Value: fmt.Appendf(nil, `{%q: %s}`, plugin, stopStep)}}}
}

// stopNode adds the Pending node of a step with the template "stop".
func stopNode(id string, changes ...func(*wfv1.NodeStatus)) workflowChange {
	return func(w *wfv1.Workflow) {
		node := wfv1.NodeStatus{ID: id, Type: wfv1.NodeTypePlugin, Phase: wfv1.NodePending, TemplateName: "stop"}
		for _, change := range changes {
			change(&node)
		}
		w.Status.Nodes[id] = node
	}
}

func stored(changes ...workflowChange) func(context.Context) (json.RawMessage, error) {
	w := wfv1.Workflow{
		ObjectMeta: metav1.ObjectMeta{UID: "uid"},
		Spec:       wfv1.WorkflowSpec{Templates: []wfv1.Template{pluginTemplate("stop", pluginName)}},
		Status:     wfv1.WorkflowStatus{Phase: wfv1.WorkflowRunning, Nodes: wfv1.Nodes{"daemon": {Type: wfv1.NodeTypePod, Phase: wfv1.NodeRunning}}},
	}
	for _, change := range changes {
		change(&w)
	}
	return func(context.Context) (json.RawMessage, error) { return json.Marshal(w) }
}

// savedAfter reads one workflow until the delay is over, and then the other.
func savedAfter(delay time.Duration, before, after func(context.Context) (json.RawMessage, error)) func(context.Context) (json.RawMessage, error) {
	at := time.Now().Add(delay)
	return func(ctx context.Context) (json.RawMessage, error) {
		if time.Now().Before(at) {
			return before(ctx)
		}
		return after(ctx)
	}
}

// saveWaiter runs steps that do nothing but wait for the save.
type saveWaiter struct {
	t     *testing.T
	steps *steps
	read  func(context.Context) (json.RawMessage, error)
}

func newSaveWaiter(t *testing.T) *saveWaiter {
	w := &saveWaiter{t: t}
	w.steps = newSteps(func(ctx context.Context, r request, _ func(progress)) error {
		awaitSave(ctx, r, w.read)
		return nil
	}, quiet())
	t.Cleanup(w.steps.close)
	return w
}

// wait returns how long a new step waits.
func (w *saveWaiter) wait(template wfv1.Template, read func(context.Context) (json.RawMessage, error)) time.Duration {
	r, err := parseRequest(executorplugins.ExecuteTemplateArgs{
		Workflow: &executorplugins.Workflow{ObjectMeta: executorplugins.ObjectMeta{Namespace: "ns", Name: "w", UID: "uid"}}, Template: &template,
	})
	require.NoError(w.t, err)
	w.read = read
	began := time.Now()
	step, err := w.steps.claim(r)
	require.NoError(w.t, err)
	<-step.done
	return time.Since(began)
}

func item(value string) wfv1.Inputs {
	return wfv1.Inputs{Parameters: []wfv1.Parameter{{Name: "item", Value: wfv1.AnyStringPtr(value)}}}
}

func TestAStopWaitsOnlyWhileTheWorkflowDoesNotShowItsNode(t *testing.T) {
	stop := pluginTemplate("stop", pluginName)
	looped, hasty := stop, stop
	looped.Inputs = item("b")
	hasty.Plugin = &wfv1.Plugin{Object: wfv1.Object{Value: []byte(`{"podsweep": {"action": "stop", "timeout": "5s"}}`)}}
	own := stopNode("own")
	with := func(change func(*wfv1.NodeStatus)) workflowChange { return stopNode("node", change) }
	round := func(value string) workflowChange {
		return with(func(n *wfv1.NodeStatus) { n.Inputs = &wfv1.Inputs{Parameters: item(value).Parameters} })
	}
	for name, c := range map[string]struct {
		template wfv1.Template
		read     func(context.Context) (json.RawMessage, error)
		want     time.Duration
	}{
		"its node is there":  {stop, stored(own), 0},
		"and may be Running": {stop, stored(with(func(n *wfv1.NodeStatus) { n.Phase = wfv1.NodeRunning })), 0},
		"or come of a WorkflowTemplate": {stop, stored(with(func(n *wfv1.NodeStatus) {
			n.TemplateName, n.TemplateRef = "", &wfv1.TemplateRef{Name: "library", Template: "stop"}
		})), 0},
		"or be one round of a loop": {looped, stored(round("b")), 0},

		"a save that never comes is given up":  {stop, stored(), longestSave},
		"sooner under a short timeout":         {hasty, stored(), statusLag},
		"a node that has ended is not its own": {stop, stored(with(func(n *wfv1.NodeStatus) { n.Phase = wfv1.NodeFailed })), longestSave},
		"nor is that of a retry strategy":      {stop, stored(with(func(n *wfv1.NodeStatus) { n.Type = wfv1.NodeTypeRetry })), longestSave},
		"nor one that waits for a lock":        {stop, stored(with(func(n *wfv1.NodeStatus) { n.SynchronizationStatus = &wfv1.NodeSynchronizationStatus{Waiting: "lock"} })), longestSave},

		"another template's node proves nothing": {stop, stored(with(func(n *wfv1.NodeStatus) { n.TemplateName = "other" })), statusLag},
		"nor does another round's":               {looped, stored(round("a")), statusLag},
		"nor that of an inline template":         {pluginTemplate("", pluginName), stored(with(func(n *wfv1.NodeStatus) { n.TemplateName = "" })), statusLag},
		"nor one that may be another plugin's": {stop, stored(own, func(w *wfv1.Workflow) {
			w.Status.StoredTemplates = map[string]wfv1.Template{"namespaced/library/stop": pluginTemplate("stop", "slack")}
		}), statusLag},
		"nor any after a shutdown":     {stop, stored(own, func(w *wfv1.Workflow) { w.Spec.Shutdown = wfv1.ShutdownStrategyStop }), statusLag},
		"nor a namesake workflow's":    {stop, stored(own, func(w *wfv1.Workflow) { w.UID = "other" }), statusLag},
		"the nodes are offloaded":      {stop, stored(func(w *wfv1.Workflow) { w.Status.OffloadNodeStatusVersion = "fnv:1" }), statusLag},
		"or compressed":                {stop, stored(func(w *wfv1.Workflow) { w.Status.CompressedNodes = "H4sI" }), statusLag},
		"the workflow has ended":       {stop, stored(func(w *wfv1.Workflow) { w.Status.Phase = wfv1.WorkflowFailed }), statusLag},
		"the workflow cannot be read":  {stop, func(context.Context) (json.RawMessage, error) { return nil, errors.New("forbidden") }, statusLag},
		"the API server never answers": {stop, func(ctx context.Context) (json.RawMessage, error) { <-ctx.Done(); return nil, ctx.Err() }, statusLag},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { assert.Equal(t, c.want, newSaveWaiter(t).wait(c.template, c.read)) })
		})
	}
}

func TestAStopGoesOnSoonAfterASlowSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow = 5 * statusLag
		took := newSaveWaiter(t).wait(pluginTemplate("stop", pluginName), savedAfter(slow, stored(), stored(stopNode("own"))))
		assert.GreaterOrEqual(t, took, slow)
		assert.LessOrEqual(t, took, slow+longestReread)
	})
}

func TestAStopDoesNotTakeTheOpenNodeOfAnEarlierStepForItsOwn(t *testing.T) {
	stop := pluginTemplate("stop", pluginName)
	first, second := stored(stopNode("first")), stored(stopNode("first", func(n *wfv1.NodeStatus) { n.Phase = wfv1.NodeFailed }), stopNode("second"))
	for name, earlierSaw := range map[string]func(context.Context) (json.RawMessage, error){"which saw that node": first, "which gave up before it came": stored()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newSaveWaiter(t)
				w.wait(stop, earlierSaw)
				assert.Equal(t, firstReread, w.wait(stop, savedAfter(firstReread, first, second)))
			})
		})
	}
}
