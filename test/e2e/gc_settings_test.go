//go:build e2e

package e2e

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

const gcPaused = "Deletion is paused"

// gcConfigure writes a ConfigMap, or deletes it if data is nil.
func gcConfigure(t *testing.T, e *testenv.Env, name string, data map[string]string) {
	t.Helper()
	client := e.Cluster.Kube.CoreV1().ConfigMaps(e.Namespace)
	if data == nil {
		require.NoError(t, client.Delete(t.Context(), name, metav1.DeleteOptions{}))
		return
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	_, err := client.Update(t.Context(), configMap, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(t.Context(), configMap, metav1.CreateOptions{})
	}
	require.NoError(t, err)
}

// gcCreateForInstance makes a pod that ended an hour ago, and is deleted after the controller's delay.
func gcCreateForInstance(e *testenv.Env, name, instance string) {
	e.CreateSteps(testenv.StepOptions{Name: name, PodGC: gcRule(wfv1.PodGCOnPodCompletion, ""), Age: time.Hour, Workflow: func(w *wfv1.Workflow) {
		if instance != "" {
			w.Labels[common.LabelKeyControllerInstanceID] = instance
		}
	}}).Record(wfv1.WorkflowSucceeded)
}

func TestGCFollowsAReleasesConfigMapInBothForms(t *testing.T) {
	const name = "prod-argo-workflows-" + testenv.ArgoConfigMap
	e := parallel(t)
	gcConfigure(t, e, testenv.ArgoConfigMap, nil)
	gcConfigure(t, e, name, map[string]string{"config": "instanceID: blue\npodGCDeleteDelayDuration: 2h\n"})
	gcCreateForInstance(e, "blue", "blue")
	gcCreateForInstance(e, "green", "green")
	podsweep := e.StartPodsweep()
	gcAwaitPods(t, e, podsweep, nil, []string{"blue-0", "green-0"})

	gcConfigure(t, e, name, map[string]string{"config": "instanceID: blue\npodGCDeleteDelayDuration: 30m\npodGCGracePeriodSeconds: 7\n"})
	gcAwaitPods(t, e, podsweep, nil, []string{"green-0"})
	assert.EqualValues(t, 7, gcGraceOf(t, podsweep, "blue"))

	gcConfigure(t, e, name, map[string]string{"instanceID": "green", "podGCDeleteDelayDuration": "30m", "podGCGracePeriodSeconds": "0"})
	gcAwaitPods(t, e, podsweep, nil, nil)
	assert.EqualValues(t, 1, gcGraceOf(t, podsweep, "green"), "zero would be a force delete")
}

func TestGCPausesWhileTheConfigMapIsMissingBrokenOrAmbiguous(t *testing.T) {
	const second = "other-" + testenv.ArgoConfigMap
	e := parallel(t)
	gcConfigure(t, e, testenv.ArgoConfigMap, nil)
	podsweep := e.StartPodsweep()
	e.CreateSteps(testenv.StepOptions{Name: "kept"}).Record(wfv1.WorkflowSucceeded)
	pausesUntil := func(cause string, fix func()) {
		t.Helper()
		podsweep.AwaitOutput(gcPaused, cause, "--gc-delete-delay")
		gcCreateForInstance(e, "w", "")
		gcAwaitPods(t, e, podsweep, []string{"kept-0"}, []string{"w-0"})
		assert.EqualValues(t, 1, podsweep.Metric("podsweep_deletion_paused"))
		fix()
		e.AwaitPodGone("w-0")
		assert.Zero(t, podsweep.Metric("podsweep_deletion_paused"))
		require.NoError(t, e.Workflows.Delete(t.Context(), "w", metav1.DeleteOptions{}))
	}
	restore := func() { gcConfigure(t, e, testenv.ArgoConfigMap, map[string]string{}) }

	pausesUntil("has no ConfigMap", restore)
	gcConfigure(t, e, testenv.ArgoConfigMap, map[string]string{"podGCDeleteDelayDuration": "a while"})
	pausesUntil("is broken", restore)
	gcConfigure(t, e, second, map[string]string{})
	pausesUntil("choose one with --argo-configmap", func() { gcConfigure(t, e, second, nil) })
}

func TestGCPausesWhileTheConfigMapIsForbiddenUnlessFlagsStandIn(t *testing.T) {
	e := parallel(t)
	account := e.NewAccount(testenv.PodsweepRules().Without("configmaps"))
	gcCreateForInstance(e, "first", "")
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account})
	podsweep.AwaitOutput(gcPaused, "configmaps", "grant them")
	gcAwaitPods(t, e, podsweep, nil, []string{"first-0"})
	revoke := account.Grant(e.Namespace, testenv.Rules{testenv.Allow("configmaps", "list", "watch")})
	e.AwaitPodGone("first-0")
	podsweep.Kill()
	revoke()

	gcCreateForInstance(e, "second", "")
	e.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"--instance-id=", "--gc-delete-delay=30m"}})
	e.AwaitPodGone("second-0")
}

func TestGCFlagsWinOverTheConfigMap(t *testing.T) {
	e := parallel(t)
	gcConfigure(t, e, testenv.ArgoConfigMap, map[string]string{"instanceID": "blue", "podGCDeleteDelayDuration": "2h", "podGCGracePeriodSeconds": "7"})
	gcCreateForInstance(e, "blue", "blue")
	gcCreateForInstance(e, "green", "green")

	// Each run leaves one setting to the ConfigMap, so that it is read.
	podsweep := e.StartPodsweep("--gc-delete-delay=30m", "--gc-grace-period=9s")
	gcAwaitPods(t, e, podsweep, nil, []string{"green-0"})
	assert.EqualValues(t, 9, gcGraceOf(t, podsweep, "blue"))
	podsweep.Kill()

	podsweep = e.StartPodsweep("--gc-delete-delay=30m", "--instance-id=green")
	gcAwaitPods(t, e, podsweep, nil, nil)
	assert.EqualValues(t, 7, gcGraceOf(t, podsweep, "green"))
}

func TestGCOfTwoInstancesTouchesOnlyItsOwn(t *testing.T) {
	e := parallel(t)
	podsweeps := map[string]*testenv.Process{}
	for _, instance := range []string{"blue", "green"} {
		gcConfigure(t, e, instance, map[string]string{"instanceID": instance})
		gcCreateForInstance(e, instance, instance)
	}
	gcCreateForInstance(e, "unclaimed", "")
	podsweeps["blue"] = e.StartPodsweep("--argo-configmap=blue")
	gcAwaitPods(t, e, podsweeps["blue"], nil, []string{"green-0", "unclaimed-0"})
	podsweeps["green"] = e.StartPodsweep("--argo-configmap=green")
	for instance, podsweep := range podsweeps {
		gcAwaitPods(t, e, podsweep, nil, []string{"unclaimed-0"})
		assert.Equal(t, []string{instance + "-0"}, gcNames(podsweep.Proxy.Requests(podWrites)))
	}
}
