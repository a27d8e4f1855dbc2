//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// cliUser is a person at a terminal, with one account and a proxy that records what their commands ask for.
type cliUser struct {
	t       *testing.T
	e       *testenv.Env
	account *testenv.Account
	proxy   *apiproxy.Proxy
	// argoNamespace stands in for the default, argo.
	argoNamespace string
	// namespace, if set, is asked about in place of the Env's.
	namespace string
	// transcript is logged when the test ends, so that a failure comes first.
	transcript strings.Builder
}

func cliRules() testenv.Rules { return testenv.PodsweepRules() }

// viewRules are what Kubernetes' view role and Argo's give, of all that podsweep reads.
func viewRules() (rules testenv.Rules) {
	for _, resource := range []string{"pods", "workflows.argoproj.io", "events", "configmaps", "namespaces", "persistentvolumeclaims", "jobs.batch", "replicasets.apps", "deployments.apps"} {
		rules = append(rules, testenv.Allow(resource, "get", "list", "watch"))
	}
	return rules
}

func newCLIUser(t *testing.T, e *testenv.Env, rules testenv.Rules) *cliUser {
	t.Helper()
	return cliUserOf(t, e, e.NewAccount(rules))
}

func cliUserOf(t *testing.T, e *testenv.Env, account *testenv.Account) *cliUser {
	t.Helper()
	u := &cliUser{t: t, e: e, account: account, proxy: e.NewProxy(), argoNamespace: e.Namespace}
	t.Cleanup(func() { t.Log(u.transcript.String()) })
	return u
}

func (u *cliUser) options(args []string) testenv.Options {
	if args[0] == "status" || args[0] == "report" || args[0] == "doctor" {
		args = slices.Concat(args[:1], []string{"--argo-namespace", u.argoNamespace}, args[1:])
	}
	if u.namespace != "" {
		args = append(args, "--namespace", u.namespace)
	}
	return testenv.Options{Args: args, Account: u.account, Proxy: u.proxy}
}

// run expects the exit code.
func (u *cliUser) run(code int, args ...string) cluster.Result {
	u.t.Helper()
	result := u.e.PodsweepWith(u.options(args))
	fmt.Fprintf(&u.transcript, "$ podsweep %s\n%s%s", strings.Join(args, " "), result.Stdout, result.Stderr)
	require.Equal(u.t, code, result.Code, "the exit code of podsweep %s", strings.Join(args, " "))
	return result
}

func (u *cliUser) spawn(args ...string) *testenv.Process {
	u.t.Helper()
	process := u.e.SpawnPodsweep(u.options(args))
	u.t.Cleanup(func() { u.t.Logf("podsweep %s\n%s", strings.Join(args, " "), process.Output()) })
	return process
}

func (u *cliUser) status(args ...string) map[string]status.Pod {
	u.t.Helper()
	pods := map[string]status.Pod{}
	for _, pod := range cliItems[status.Pod](u.t, u.e.PodsweepWith(u.options(append([]string{"status", "-o", "json"}, args...)))) {
		pods[pod.Name] = pod
	}
	return pods
}

func cliItems[T any](t *testing.T, result cluster.Result) []T {
	t.Helper()
	var list struct{ Items []T }
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &list), "stdout %q, stderr %q", result.Stdout, result.Stderr)
	return list.Items
}

// gistOf is a row of podsweep status: the state, the action, the reason and the hold, as far as it has them.
func gistOf(pod status.Pod) string {
	return strings.Join(strings.Fields(fmt.Sprintln(pod.State, pod.Action, pod.Reason, pod.Hold)), " ")
}
