//go:build e2e

package e2e

import (
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/test/testenv"
)

const withArtifact = "testdata/why/artifact.yaml"

func TestFinalizersThatNobodyRemovesAreNamedWithWhatTheyLeaveBehind(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	e.Submit(withArtifact, testenv.Named("no-artifact"), func(w *wfv1.Workflow) {
		w.Spec.ArtifactGC.ForceFinalizerRemoval, w.Spec.Templates[0].Container.Command = true, []string{"false"}
	})
	e.Submit(quickJob, testenv.Named("foreign"), func(w *wfv1.Workflow) {
		w.Finalizers = []string{"example.com/one", "example.com/two", "example.com/three"}
	})
	e.AwaitPhase("no-artifact", wfv1.WorkflowFailed)
	e.AwaitPhase("foreign", wfv1.WorkflowSucceeded)
	a := askLater(t, e)
	assert.Empty(t, a.verdicts(), "nobody has asked for them to go")
	assert.Regexp(t, `^NAME `, a.run(0, "status").Stdout)
	e.Kubectl("delete", "workflow", "no-artifact", "foreign", "--wait=false")

	askNow(t, e).told("foreign", why.Waiting, policy.BeingDeleted)
	v := a.told("no-artifact", why.Stuck, policy.FinalizerStays, "finalizer workflows.argoproj.io/artifact-gc", "leaves nothing behind")
	paste(t, e, v.Root.Command)
	awaitWorkflowGone(e, "no-artifact")
	e.Submit(quickJob, testenv.Named("no-artifact"), func(w *wfv1.Workflow) { w.Finalizers = []string{"workflows.argoproj.io/artifact-gc"} })
	assert.Contains(t, e.Run("sh", "-c", v.Root.Command).Stderr, "invalid", "the command is bound to the workflow that it was printed for")

	for _, branch := range a.told("foreign", why.Stuck, policy.FinalizerStays, "example.com/one", "example.com/two", "It is not Argo's").Chain {
		paste(t, e, branch.Command)
	}
	awaitWorkflowGone(e, "foreign")
}

func TestANamespaceThatArtifactGCHoldsIsFreedByTheCommand(t *testing.T) {
	e, doomed := parallel(t), testenv.New(t, shared)
	doomed.Submit(withArtifact, testenv.Named("held"), startArgoForAll(e))
	doomed.AwaitPhase("held", wfv1.WorkflowSucceeded)
	// The namespace's own accounts go with it.
	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, viewRules())
	a := asker{cliUserOf(t, e, account)}
	a.namespace = doomed.Namespace
	agedLong(a.proxy)
	e.Kubectl("delete", "namespace", doomed.Namespace, "--wait=false")

	v := a.told("held", why.Stuck, policy.FinalizerStays, "its namespace is deleted", "leaves artifact answer.tgz behind")
	paste(t, e, v.Root.Command)
	e.Await("the namespace to go", func() bool { return e.Kubectl("get", "namespace", doomed.Namespace, "--ignore-not-found") == "" })
}
