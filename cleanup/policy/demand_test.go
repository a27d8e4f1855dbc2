package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func TestAStopOnDemandIsRefusedWhileItWouldCostWork(t *testing.T) {
	for name, test := range map[string]struct {
		main, wait argo.State
		workflow   argo.Workflow
		only       []string
		refusal    string
	}{
		"main runs":                      {main: argo.Running, wait: argo.Running, refusal: "is still working"},
		"main runs and needs its proxy":  {main: argo.Running, wait: argo.Running, only: []string{"proxy"}, refusal: "is still working"},
		"nothing has started":            {refusal: "is still working"},
		"the nodes cannot be read":       {main: argo.Running, workflow: argo.Workflow{Offloaded: true}, refusal: "is still working, as far as podsweep can tell: its workflow's nodes are offloaded"},
		"wait uploads through the proxy": {main: argo.Exited, wait: argo.Running, only: []string{"proxy"}, refusal: "is still saving its outputs"},
		"wait itself is named":           {main: argo.Exited, wait: argo.Running, only: []string{"wait"}, refusal: "is still saving its outputs"},
		"the usual order protects wait":  {main: argo.Exited, wait: argo.Running},
		"only the proxy is left":         {main: argo.Exited, wait: argo.Exited, only: []string{"proxy"}},
		"a daemon's node has ended":      {main: argo.Running, wait: argo.Running, workflow: argo.Workflow{Nodes: map[string]argo.Node{"node": {Ended: true, Succeeded: true, Saved: true}}}},
	} {
		t.Run(name, func(t *testing.T) {
			test.workflow.UID = "workflow"
			pod := &argo.Pod{Kind: argo.StepPod, WorkflowUID: "workflow", NodeID: "node", Phase: corev1.PodRunning, Containers: []argo.Container{
				{Name: "main", Role: argo.Main, State: test.main},
				{Name: "wait", Role: argo.Wait, State: test.wait},
				{Name: "proxy", State: argo.Running},
			}}
			setup := Setup{Policy: settings.Policy{Stop: settings.Enforce}}.ForDemand(Demand{Containers: test.only})
			assert.Equal(t, test.refusal, StillWorking(Facts{Pod: pod, Workflow: &test.workflow}, setup, time.Now()))
		})
	}
}
