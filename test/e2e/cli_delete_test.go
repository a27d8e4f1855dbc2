//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/command/deletion"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestCLIDeleteReturnsForStatefulSetPodsAndSparesReplacements(t *testing.T) {
	const replicas, rounds = 12, 10
	// A dozen pods at a time keep the kubelet busy, which would delay other tests' statuses.
	e := alone(t)
	u := newCLIUser(t, e, cliRules())
	e.Kubectl("apply", "--filename", "testdata/cli/web.yaml")

	deleted := map[types.UID]bool{}
	for range rounds {
		var uids []types.UID
		e.Await("a full set of new pods", func() bool {
			uids = nil
			for _, pod := range listPods(t, e, "") {
				require.False(t, deleted[pod.UID], "the command returned before %s was gone", pod.Name)
				require.Nil(t, pod.DeletionTimestamp, "the replacement %s was deleted", pod.Name)
				if testenv.Running("main")(&pod) {
					uids = append(uids, pod.UID)
				}
			}
			return len(uids) == replicas
		})

		before := len(u.proxy.Requests(podDeletes))
		u.run(0, "delete", "-l", "app=web")
		for _, uid := range uids {
			deleted[uid] = true
		}
		requests := u.proxy.Requests(podDeletes)[before:]
		require.GreaterOrEqual(t, len(requests), replicas)
		for _, request := range requests {
			require.Contains(t, uids, *deleteOptions(t, request).Preconditions.UID)
		}
	}
}

func TestCLIDeleteWaitsForTheOldUIDInEveryOrdering(t *testing.T) {
	e := parallel(t)
	account := e.NewAccount(cliRules())
	watches := apiproxy.Is("watch", "pods")
	create := func(name string, finalizers ...string) *corev1.Pod {
		return e.CreateUnscheduled(1, func(int) *corev1.Pod {
			return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: finalizers}}
		})[0]
	}
	gate := func(proxy *apiproxy.Proxy, match apiproxy.Match) (reached, open func()) {
		fault, open := apiproxy.Gate()
		rule := proxy.On(match, fault)
		return func() { e.Await("a request at the gate", func() bool { return rule.Held() > 0 }) }, open
	}
	underWay := func(proxy *apiproxy.Proxy, name string) func() {
		return func() {
			e.AwaitPod(name, terminating)
			e.Await("the watch", func() bool { return len(proxy.Requests(watches)) > 0 })
		}
	}

	// Each ordering says when the pod is to be replaced, and what happens then.
	for name, arrange := range map[string]func(*apiproxy.Proxy, string) (before, after func()){
		"before-the-list": func(proxy *apiproxy.Proxy, _ string) (func(), func()) {
			lists := apiproxy.Is("list", "pods")
			// The first list is the one that turns the name into a UID.
			return gate(proxy, func(r apiproxy.Request) bool { return lists(r) && len(proxy.Requests(lists)) > 1 })
		},
		"before-the-delete": func(proxy *apiproxy.Proxy, _ string) (func(), func()) { return gate(proxy, podDeletes) },
		"before-the-watch": func(proxy *apiproxy.Proxy, name string) (func(), func()) {
			reached, open := gate(proxy, watches)
			return func() { reached(); e.AwaitPod(name, terminating) }, open
		},
		"during-the-watch": func(proxy *apiproxy.Proxy, name string) (func(), func()) { return underWay(proxy, name), func() {} },
		"across-a-relist": func(proxy *apiproxy.Proxy, name string) (func(), func()) {
			proxy.HoldWatches("pods")
			return underWay(proxy, name), func() {
				e.Await("a relist", func() bool {
					proxy.ExpireWatches("pods")
					return len(proxy.Requests(apiproxy.Is("list", "pods"))) > 2
				})
			}
		},
	} {
		u := cliUserOf(t, e, account)
		old := create(name, "podsweep.test/hold")
		before, after := arrange(u.proxy, name)
		// With a timeout there is no last look at the pod, so only the list and the watch can end the wait.
		command := u.spawn("delete", name, "--timeout=1h", "-o", "wide")
		before()
		require.False(t, command.Exited(), "%s: it returned while the old pod was there", name)

		require.NoError(t, e.Pods.Delete(t.Context(), name, metav1.DeleteOptions{}))
		_, err := e.Pods.Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		e.AwaitPodGone(name)
		replacement := create(name)
		after()

		require.Zero(t, command.AwaitExit(), name)
		assert.Contains(t, command.Output(), "pod/"+name+" deleted [uid "+string(old.UID))
		assert.Equal(t, replacement.ResourceVersion, e.Pod(name).ResourceVersion, name)
	}
}

func TestCLIDeleteKeepsEachGraceInAMixedBatch(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	labels := map[string]string{"batch": "mixed"}
	graces := map[string]int64{"b-running": 300, "d-running": 200}
	for name, grace := range graces {
		e.CreatePod("testdata/deaf-pod.yaml", podNamed(name), func(pod *corev1.Pod) {
			pod.Labels, pod.Spec.TerminationGracePeriodSeconds = labels, &grace
		})
	}
	others := []corev1.Pod{
		{ObjectMeta: metav1.ObjectMeta{Name: "a-finished", Labels: labels}, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}},
		{ObjectMeta: metav1.ObjectMeta{Name: "c-unscheduled", Labels: labels}},
	}
	e.CreateUnscheduled(len(others), func(i int) *corev1.Pod { return &others[i] })
	for name := range graces {
		e.AwaitLog(name, "main", "up")
	}

	command := u.spawn("delete", "-l", "batch=mixed")
	command.AwaitOutput("pod/a-finished deleted")
	command.AwaitOutput("pod/c-unscheduled deleted")
	for name, grace := range graces {
		e.AwaitTERM(name, "main")
		assert.Equal(t, ptr.To(grace), e.Pod(name).DeletionGracePeriodSeconds)
		assert.True(t, e.ContainerProcess(name, "main").Alive())
	}
	assert.False(t, command.Exited())
	assert.Len(t, u.proxy.Requests(apiproxy.Writes), 4, "one delete each, and nothing else")
	assert.Len(t, u.proxy.Requests(podDeletes), 4)
	assert.Len(t, u.proxy.Requests(apiproxy.Is("watch", "pods")), 1)
}

func TestCLIDeleteRefusesAnUnrecordedStep(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	e.CreateSteps(testenv.StepOptions{Name: "recorded"}).Record(wfv1.WorkflowRunning)
	e.CreateSteps(testenv.StepOptions{Name: "unrecorded", Count: 2, Pod: func(i int, pod *corev1.Pod) {
		if i == 1 {
			pod.Finalizers = []string{"podsweep.test/hold"}
		}
	}})

	blind := newCLIUser(t, e, cliRules().Without("workflows"))
	assert.Contains(t, blind.run(3, "delete", "recorded-0").Stderr, "cannot tell whether its result is recorded")

	result := u.run(3, "delete", "recorded-0", "pod/unrecorded-0", "--force")
	assert.Contains(t, result.Stdout, "pod/recorded-0 deleted; processes confirmed gone")
	assert.Contains(t, result.Stderr, "pod/unrecorded-0 refused: its result is not recorded in workflow unrecorded: pass --even-if-unrecorded")
	assert.Empty(t, u.proxy.Requests(apiproxy.Writes.Named("unrecorded")))
	u.run(0, "delete", "unrecorded-0", "--even-if-unrecorded")
	assert.Nil(t, e.Pod("unrecorded-0"))

	// Once someone else has deleted it, waiting is allowed and hastening is not.
	require.NoError(t, e.Pods.Delete(t.Context(), "unrecorded-1", metav1.DeleteOptions{}))
	u.run(3, "delete", "unrecorded-1", "--grace-period=1")
	terminal := e.Run("env", "TERM=xterm", "KUBECONFIG="+u.account.Kubeconfig(u.proxy),
		"script", "--quiet", "--return", "--command", "podsweep delete unrecorded-1 --timeout=10s", os.DevNull)
	t.Logf("on a terminal: %q", terminal.Stdout)
	assert.Equal(t, 1, terminal.Code)
	assert.Regexp(t, `Deleting: 0 of 1 pod done, \d+s\r\x1b\[Kpod/unrecorded-1 is still there: held by the finalizer podsweep.test/hold`, terminal.Stdout)
	assert.Empty(t, u.proxy.Requests(apiproxy.Writes.Named("unrecorded-1")))
}

func TestCLIDeleteReportsEachPodByItself(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	for _, name := range []string{"fine", "denied", "throttled"} {
		finishedPod(e, name)
	}

	assert.Equal(t, "pod/fine deleted (dry run)\n", u.run(0, "delete", "fine", "--dry-run=client").Stdout)
	assert.Empty(t, u.proxy.Requests(apiproxy.Writes))
	u.run(0, "delete", "fine", "--dry-run", "--grace-period=0")
	assert.Equal(t, ptr.To[int64](1), deleteOptions(t, u.proxy.Requests(podDeletes)[0]).GracePeriodSeconds, "0 is not force")
	require.NotNil(t, e.Pod("fine"))

	u.proxy.On(podDeletes.Named("denied"), apiproxy.Refuse(http.StatusForbidden))
	throttled := podDeletes.Named("throttled")
	u.proxy.On(func(r apiproxy.Request) bool { return throttled(r) && len(u.proxy.Requests(throttled)) == 1 }, apiproxy.Throttle(1))
	outcomes := map[string]deletion.Outcome{}
	for _, result := range cliItems[deletion.Result](t, u.run(1, "delete", "fine", "denied", "throttled", "absent", "-o", "json")) {
		outcomes[result.Name] = result.Outcome
	}
	assert.Equal(t, map[string]deletion.Outcome{
		"fine": deletion.Deleted, "denied": deletion.Failed, "throttled": deletion.Deleted, "absent": deletion.NotFound,
	}, outcomes)
	assert.Len(t, u.proxy.Requests(podDeletes.Named("denied")), 1)
	assert.Len(t, u.proxy.Requests(throttled), 2)

	quiet := u.run(0, "delete", "absent", "--ignore-not-found")
	assert.Empty(t, quiet.Stdout+quiet.Stderr)
	assert.Contains(t, u.run(0, "delete", "-l", "app=none").Stderr, "No pods match")
}
