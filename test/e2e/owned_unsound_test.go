//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

func TestOwnersThatAreUnsoundOrAStepThatCannotBeToldLeadToNoWrite(t *testing.T) {
	e := newOwning(t)
	e.Submit("testdata/owned/parent.yaml", onlyStep("job"))
	e.awaitJob("cruncher")
	parent := metav1.OwnerReference{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow", Name: "parent", UID: e.Workflow("parent").UID}
	e.Kubectl("patch", "workflow", "parent", "--type=merge", "-p",
		fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "cruncher", "uid": %q}]}}`, e.job("cruncher").UID))
	e.createJob("by-a-script", parent)
	// Kubernetes deletes what has no owner left, but not while one is of a kind that it cannot look up.
	unserved := metav1.OwnerReference{APIVersion: "podsweep.test/v1", Kind: "Unserved", Name: "x", UID: "x"}
	earlier := parent
	earlier.UID = "of-an-earlier-parent"
	e.createJob("of-a-namesake", unserved, earlier)
	elsewhere := owning{Env: testenv.New(t, shared), t: t}
	elsewhere.createJob("cruncher", unserved, parent)
	elsewhere.awaitJob("cruncher")
	e.awaitJob("by-a-script")
	e.awaitJob("of-a-namesake")
	e.terminate("parent")

	account := e.NewAccount(stopOwnedRules())
	account.Grant(elsewhere.Namespace, stopOwnedRules())
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"--stop-owned", "--namespace", elsewhere.Namespace}})
	podsweep.AwaitOutput("job/cruncher", "OwnersUnsound", "it owns this workflow in turn")
	podsweep.AwaitOutput("job/cruncher", "OwnersUnsound", "it is in namespace "+elsewhere.Namespace)
	podsweep.AwaitOutput("job/of-a-namesake", "OwnersUnsound", "another workflow of this name")
	podsweep.AwaitOutput("job/by-a-script", "StepUnknown")
	e.Await("an Event for each reason", func() bool { return len(workflowEvents(e.Env, "parent")) == 2 })

	user := newCLIUser(t, e.Env, stopOwnedRules())
	assert.Contains(t, user.run(1, "stop", "wf/parent", "--owned").Stderr, "3 of 3 objects not stopped")
	assert.Empty(t, append(podsweep.Proxy.Requests(ownedWrites), user.proxy.Requests(ownedWrites)...))

	viewer := newCLIUser(t, e.Env, nil)
	viewer.account.Grant(metav1.NamespaceAll, viewRules())
	_, work := viewer.leftRunning("status", "wf/parent")
	assert.Equal(t, map[string]string{"cruncher": "Unclear OwnersUnsound 1", "by-a-script": "Unclear StepUnknown 1"}, gistsOf(work))
	notes := viewer.run(0, "report", "--all-namespaces", "--workflow=parent").Stderr
	assert.Contains(t, notes, "job/of-a-namesake in namespace "+e.Namespace+" is owned by another wf/parent")
	assert.Contains(t, notes, "job/cruncher in namespace "+elsewhere.Namespace+" names workflow "+e.Namespace+"/parent")
}
