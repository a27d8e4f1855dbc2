package policy

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (w world) withoutNodes() Facts {
	bare, facts := *w.Workflow, w.Facts
	bare.Nodes, bare.Restarting, facts.Workflow = nil, nil, &bare
	return facts
}

func TestNodesThatAreNotNeededChangeNoDecision(t *testing.T) {
	spared := 0
	for seed, c := range worlds() {
		if c.Workflow == nil || len(c.Workflow.Nodes) == 0 || NeedsNodes(c.Pod, c.Workflow) {
			continue
		}
		spared++
		require.Equal(t, c.Decision, Decide(c.withoutNodes(), c.Setup, c.Now), "seed %d", seed)
	}
	assert.Greater(t, spared, 1000)
}

func TestAPodWhoseNodeIsNotLookedUpYetIsNeitherForgottenNorStuck(t *testing.T) {
	needed := 0
	for seed, c := range worlds() {
		if c.Workflow == nil || !NeedsNodes(c.Pod, c.Workflow) || c.Reason == OtherInstance {
			continue
		}
		needed++
		facts := c.withoutNodes()
		facts.WorkflowRead, facts.NodeDue = time.Time{}, c.Now.Add(time.Second)
		d := Decide(facts, c.Setup, c.Now)
		require.False(t, d.Stuck, "seed %d", seed)
		require.True(t, d.Action != None || (!d.Next.IsZero() && !d.Next.After(facts.NodeDue)), "seed %d", seed)
		require.Contains(t, []Action{None, ReadWorkflow, ReadRules, Term, EphemeralTerm, KubeletStop}, d.Action, "seed %d: only a stop follows from the pod alone", seed)
		require.NotEqual(t, None, Decide(facts, c.Setup, facts.NodeDue).Action, "seed %d", seed)
	}
	assert.Greater(t, needed, 50)
}
