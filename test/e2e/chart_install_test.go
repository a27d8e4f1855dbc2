//go:build e2e

package e2e

import (
	"strconv"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

func TestChartServesTheClusterByDefault(t *testing.T) {
	e := alone(t)
	work, excluded := alone(t), alone(t)
	e.Kubectl("label", "namespace", e.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	work.StartArgo(noArgoCleanup)
	stuck := work.Submit(meshed)

	assert.Contains(t, installChart(t, e), "serves all namespaces")
	work.AwaitPhase(stuck, wfv1.WorkflowSucceeded)
	e.Helm("test", chartRelease)
	narrowed := asOperator(t, work, "doctor", "--argo-namespace", e.Namespace, "--as", "system:serviceaccount:"+e.Namespace+":"+chartRelease)
	assert.NotContains(t, narrowed, "may not", "what holds for all namespaces holds for one")

	installChart(t, e, "config.retainSucceeded=1s", "config.excludeNamespaces={"+excluded.Namespace+"}", "admissionPolicy.enabled=true")
	work.AwaitPodGone(stuck)

	spared := excluded.CreateSteps(testenv.StepOptions{Small: true}).Pods[0].Name
	core := asChartAccount(t, e, chartRelease).CoreV1()
	refused := func(err error) bool { return err != nil && strings.Contains(err.Error(), "in an excluded namespace") }
	e.Await("the policy to refuse an exec in the excluded namespace", func() bool {
		return refused(core.RESTClient().Post().Namespace(excluded.Namespace).Resource("pods").Name(spared).SubResource("exec").
			Param("container", "main").Param("command", "true").Param("stdout", "true").Do(t.Context()).Error())
	})
	assert.True(t, refused(core.Pods(excluded.Namespace).Delete(t.Context(), spared, metav1.DeleteOptions{})))

	assertChartUninstalls(t, e, "clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,")
}

func TestChartServesSeveralNamespacesWithRolesAlone(t *testing.T) {
	e := parallel(t)
	first, second := testenv.New(t, shared), testenv.New(t, shared)
	installChart(t, e, "config.namespaces={"+first.Namespace+","+second.Namespace+"}")
	for _, served := range []*testenv.Env{first, second} {
		pod := served.CreateSteps(testenv.StepOptions{Small: true}).Record(wfv1.WorkflowSucceeded).Pods[0]
		served.AwaitPod(pod.Name, testenv.LabelledCompleted)
	}
	assert.NotContains(t, e.Helm("get", "manifest", chartRelease), "ClusterRole")

	pod := chartPod(t, e, "controller")
	environment := readFile(t, "/proc", strconv.Itoa(e.ContainerProcess(pod, "podsweep").PID), "environ")
	assert.Contains(t, strings.Split(string(environment), "\x00"), "GOMEMLIMIT=1024000000", "a little less than the limit of 1Gi")
}

func TestChartRollsOutInStagesInOneNamespace(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	stuck := e.Submit(meshed)

	assert.Contains(t, installChart(t, e, "singleNamespace=true", "config.dryRun=true", "config.argoConfigMap="+testenv.ArgoConfigMap), "changes nothing")
	e.AwaitLog(chartPod(t, e, "controller"), "podsweep", "Would act", "pod="+stuck)
	e.Helm("test", chartRelease)
	assert.NotContains(t, e.Logs(stuck, "proxy"), "got TERM")

	installChart(t, e, "singleNamespace=true", "networkPolicy.enabled=true")
	e.AwaitPhase(stuck, wfv1.WorkflowSucceeded)
	e.Helm("test", chartRelease)

	role, err := e.Cluster.Kube.RbacV1().Roles(e.Namespace).Get(t.Context(), chartRelease+"."+e.Namespace+":pods", metav1.GetOptions{})
	require.NoError(t, err)
	role.Rules = testenv.Rules(role.Rules).Without("pods/exec")
	_, err = e.Cluster.Kube.RbacV1().Roles(e.Namespace).Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
	e.Await("helm test to fail", func() bool { return tryHelm(e, "test", chartRelease).Err() != nil })
	assert.Contains(t, e.Logs(chartRelease+"-test", "doctor"), "pods/exec")

	assertChartUninstalls(t, e, "")
}

// Helm leaves a test's pod, so of the pods only the controller's are expected to go.
func assertChartUninstalls(t *testing.T, e *testenv.Env, clusterKinds string) {
	t.Helper()
	objects := func() string {
		return e.Kubectl("get", clusterKinds+"deployments,services,configmaps,serviceaccounts,roles,rolebindings,pdb,networkpolicies",
			"--selector", "app.kubernetes.io/instance="+chartRelease, "--output", "jsonpath={.items[*].metadata.name}")
	}
	require.NotEmpty(t, objects())
	pod := chartPod(t, e, "controller")
	e.Helm("uninstall", chartRelease)
	assert.Empty(t, objects())
	e.AwaitPodGone(pod)
}
