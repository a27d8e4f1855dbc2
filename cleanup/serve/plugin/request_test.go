package plugin

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	executorplugins "github.com/argoproj/argo-workflows/v3/pkg/plugins/executor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

const ourWorkflow = `{"metadata": {"name": "build", "namespace": "data", "uid": "u1"}}`

func body(workflow, step string) string {
	return fmt.Sprintf(`{"workflow": %s, "template": {"name": "tidy", "plugin": {"podsweep": %s}}}`, workflow, step)
}

func parse(t *testing.T, text string) (request, error) {
	t.Helper()
	var args executorplugins.ExecuteTemplateArgs
	require.NoError(t, json.Unmarshal([]byte(text), &args))
	return parseRequest(args)
}

func mustParse(t *testing.T, step string) request {
	t.Helper()
	r, err := parse(t, body(ourWorkflow, step))
	require.NoError(t, err)
	return r
}

var badSteps = map[string]string{
	`null`:                                  "action is missing",
	`"stop"`:                                "the fields are",
	`{"action": "purge"}`:                   `unknown action "purge"`,
	`{"Action": "stop"}`:                    `unknown field "Action"`,
	`{"action": "stop", "namespace": "x"}`:  `unknown field "namespace"`,
	`{"action": "stop", "action": "stop"}`:  `duplicate field "action"`,
	`{"action": "delete", "selector": " "}`: "selector is empty",
	`{"action": "delete", "selector": {"matchLabels": {}}}`: ".selector of type string",
	`{"action": "delete", "selector": "a in b"}`:            `selector "a in b"`,
	`{"action": "delete", "phases": []}`:                    "phases is empty",
	`{"action": "delete", "phases": ["Error"]}`:             `unknown pod phase "Error"`,
	`{"action": "stop", "timeout": 30}`:                     ".timeout of type string",
	`{"action": "stop", "timeout": "30"}`:                   `timeout "30"`,
	`{"action": "stop", "timeout": "4s"}`:                   `timeout "4s"`,
	`{"action": "stop", "timeout": "61m"}`:                  `timeout "61m"`,
}

func TestAFaultInAStepIsNamed(t *testing.T) {
	for step, cause := range badSteps {
		_, err := parse(t, body(ourWorkflow, step))
		assert.ErrorContains(t, err, cause, step)
	}
}

func TestAWorkflowThatWouldWidenTheScopeIsRefused(t *testing.T) {
	for workflow, cause := range map[string]string{
		`null`: "no workflow",
		`{"metadata": {"name": "build", "uid": "u1"}}`:                      "namespace",
		`{"metadata": {"namespace": "data", "uid": "u1"}}`:                  "name",
		`{"metadata": {"name": "a,b=c", "namespace": "data", "uid": "u1"}}`: "name",
		`{"metadata": {"name": "build", "namespace": "data"}}`:              "UID",
	} {
		_, err := parse(t, body(workflow, `{"action": "stop"}`))
		assert.ErrorContains(t, err, cause, workflow)
	}
}

func TestTheTimeoutHasADefault(t *testing.T) {
	assert.Equal(t, 5*time.Minute, mustParse(t, `{"action": "stop"}`).timeout)
	assert.Equal(t, time.Hour, mustParse(t, `{"action": "stop", "timeout": "1h"}`).timeout)
}

func TestAStepChoosesOnlyMatchingStepPodsOfItsOwnWorkflow(t *testing.T) {
	r := mustParse(t, `{"action": "delete", "selector": "tier=scratch", "phases": ["Succeeded"]}`)
	chosen := argo.Pod{Kind: argo.StepPod, Workflow: "build", WorkflowUID: "u1", Labels: labels.Set{"tier": "scratch"}, Phase: corev1.PodSucceeded}
	assert.True(t, r.chooses(&chosen))
	for name, change := range map[string]func(*argo.Pod){
		"of an earlier workflow of that name": func(p *argo.Pod) { p.WorkflowUID = "u0" },
		"orphaned":                            func(p *argo.Pod) { p.WorkflowUID = "" },
		"the agent's":                         func(p *argo.Pod) { p.Kind = argo.AgentPod },
		"without the label":                   func(p *argo.Pod) { p.Labels = nil },
		"in another phase":                    func(p *argo.Pod) { p.Phase = corev1.PodFailed },
	} {
		pod := chosen
		change(&pod)
		assert.False(t, r.chooses(&pod), name)
	}
}
