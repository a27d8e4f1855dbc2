//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// awaitOnlyDeleted waits for podsweep to run out of work, and expects it to have deleted only these pods.
func awaitOnlyDeleted(t *testing.T, e *testenv.Env, podsweep *testenv.Process, pods ...string) {
	t.Helper()
	for _, pod := range pods {
		e.AwaitPodGone(pod)
	}
	gcAwaitIdle(e, podsweep)
	e.Consistently(fmt.Sprint("only these are deleted: ", pods), time.Second, func() bool {
		return !slices.ContainsFunc(gcNames(podsweep.Proxy.Requests(podDeletes)), func(name string) bool { return !slices.Contains(pods, name) })
	})
}

func TestTeamKeysAreFollowedWherePlainAndOtherwiseKeepThePod(t *testing.T) {
	e := parallel(t)
	cases := []struct {
		key, value string
		label      bool
		// told is part of the one Event, if the key is not understood.
		told string
	}{
		{key: "podsweep/keep", value: "True", label: true},
		{key: "podsweep/keep", value: "yes", label: true},
		{key: "podsweep/Keep", value: "true"},
		{key: "podsweep.io/keep", value: "true"},
		{key: "podsweep/gc", value: "off", label: true},
		{key: "podsweep/retain-succeeded", value: "7d", label: true},
		{key: "podsweep/kep", value: "true", told: "want one of podsweep/keep, "},
		{key: "podsweep/retention", value: "7d", told: "podsweep/retain-succeeded"},
		{key: "podsweep/retain-succeeded", value: "1M", told: "months or minutes"},
		{key: "podsweep/retain-succeeded", value: "0", told: "a bare 0 is unclear"},
	}
	for i, c := range cases {
		e.CreateSteps(testenv.StepOptions{Name: fmt.Sprint("case", i), Count: 2, Small: true, Age: time.Hour, Pod: func(_ int, pod *corev1.Pod) {
			if c.label {
				pod.Labels[c.key] = c.value
			} else {
				pod.Annotations[c.key] = c.value
			}
		}}).Record(wfv1.WorkflowSucceeded)
	}
	e.CreateSteps(testenv.StepOptions{Name: "sharded", Small: true, Pod: func(_ int, pod *corev1.Pod) { pod.Labels["podsweep/shard"] = "a" }}).Record(wfv1.WorkflowSucceeded)
	podsweep := e.StartPodsweep("--retain-succeeded=0s", "--selector=podsweep/shard!=b")
	awaitOnlyDeleted(t, e, podsweep, "sharded-0")

	for i, c := range cases {
		events := e.EventsWhere(fmt.Sprint("reason=BadAnnotation,involvedObject.name=case", i))
		if c.told == "" {
			assert.Empty(t, events, c.key)
		} else if assert.Len(t, events, 1, c.key) {
			assert.Contains(t, events[0].Message, fmt.Sprintf("%s is %q", c.key, c.value))
			assert.Contains(t, events[0].Message, c.told)
		}
	}
}

func TestKeepOnANamespaceHoldsWhileItsWatchIsSilent(t *testing.T) {
	e := parallel(t)
	proxy := e.NewProxy()
	silent := proxy.On(func(r apiproxy.Request) bool { return strings.Contains(r.Path, "/watch/namespaces/") }, apiproxy.Swallow)
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: []string{"--retain-failed=0s"}})
	e.Await("the watch", func() bool { return silent.Held() > 0 })

	e.Kubectl("annotate", "namespace", e.Namespace, "podsweep/keep=true")
	failedSteps(e, "kept", 2)
	e.Await("podsweep to act", func() bool { return len(podsweep.Proxy.Requests(podWrites)) > 1 })
	awaitOnlyDeleted(t, e, podsweep)
}

func TestWithoutTheRightToReadItsNamespaceOnlyArgosDeletesAreMade(t *testing.T) {
	t.Parallel()
	for _, right := range []string{"missing", "lost"} {
		t.Run(right, func(t *testing.T) {
			e := parallel(t)
			mayRead := testenv.Rules{testenv.Allow("namespaces", "get", "watch")}
			account := e.NewAccount(testenv.PodsweepRules().Without("namespaces"))
			revoke := func() {}
			if right == "lost" {
				revoke = account.Grant(e.Namespace, mayRead)
			}
			podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"--retain-failed=0s"}})
			revoke()
			failedSteps(e, "retained", 1)
			e.CreateSteps(testenv.StepOptions{Name: "collected", Small: true, PodGC: gcAtOnce()}).Record(wfv1.WorkflowFailed)
			e.Await("podsweep to act", func() bool { return len(podsweep.Proxy.Requests(podWrites.Named("retained"))) > 0 })
			awaitOnlyDeleted(t, e, podsweep, "collected-0")

			require.Equal(t, 1, strings.Count(podsweep.Output(), "Making none of the deletes that Argo would not make"))
			e.Await("podsweep to publish that", func() bool {
				return strings.Contains(e.Kubectl("get", "configmaps", "--selector=podsweep/state", "--output=jsonpath={.items[*].data.state}"), `"ignoresNamespaces":true`)
			})
			status := newCLIUser(t, e, cliRules()).run(0, "status")
			assert.Regexp(t, `retained-0 .*NamespaceUnread`, status.Stdout)
			assert.Contains(t, status.Stderr, "may not read some Namespaces")
			assert.Regexp(t, "WARN.*may not get namespaces.*none of the deletes", cliUserOf(t, e, account).run(0, "doctor").Stdout)

			// podsweep takes a minute to notice, so this is shown only once.
			if right == "lost" {
				account.Grant(e.Namespace, mayRead)
				e.AwaitPodGone("retained-0")
			}
		})
	}
}

func TestCLIDeleteRefusesAKeptPod(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, cliRules())
	for _, name := range []string{"own", "workflow", "typo", "namespace"} {
		failedSteps(e, name, 1)
	}
	finishedPod(e, "plain")
	e.Kubectl("label", "pod", "own-0", "podsweep/keep=true")
	e.Kubectl("annotate", "workflow", "workflow", "podsweep/keep=true")
	e.Kubectl("annotate", "workflow", "typo", "podsweep/kep=true")
	refused := func(u *cliUser, pod, why string) {
		t.Helper()
		assert.Regexp(t, why+".*--even-if-kept", u.run(3, "delete", pod, "--even-if-unrecorded").Stderr)
		assert.False(t, terminating(e.Pod(pod)), pod)
	}
	refused(u, "own-0", "podsweep/keep is set on the pod")
	refused(u, "workflow-0", "podsweep/keep is set on workflow workflow")
	refused(u, "typo-0", "podsweep/kep")
	refused(newCLIUser(t, e, cliRules().Without("namespaces")), "namespace-0", "cannot tell whether it is to be kept")
	e.Kubectl("annotate", "namespace", e.Namespace, "podsweep/keep=true")
	refused(u, "namespace-0", "podsweep/keep is set on namespace")

	u.run(0, "delete", "plain")
	u.run(0, "delete", "own-0", "namespace-0", "--even-if-kept")
	assert.Nil(t, e.Pod("own-0"))
}
