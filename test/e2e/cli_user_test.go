//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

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
}

func cliRules() testenv.Rules {
	return append(testenv.PodsweepRules(), testenv.Allow("events", "list", "watch"))
}

func newCLIUser(t *testing.T, e *testenv.Env, rules testenv.Rules) *cliUser {
	t.Helper()
	return &cliUser{t: t, e: e, account: e.NewAccount(rules), proxy: e.NewProxy()}
}

func (u *cliUser) options(args []string) testenv.Options {
	if args[0] == "status" || args[0] == "doctor" {
		args = slices.Concat(args[:1], []string{"--argo-namespace", u.e.Namespace}, args[1:])
	}
	return testenv.Options{Args: args, Account: u.account, Proxy: u.proxy}
}

// run expects the exit code.
func (u *cliUser) run(code int, args ...string) cluster.Result {
	u.t.Helper()
	result := u.e.PodsweepWith(u.options(args))
	u.t.Logf("podsweep %s\n%s%s", strings.Join(args, " "), result.Stdout, result.Stderr)
	require.Equal(u.t, code, result.Code, "the exit code")
	return result
}

func (u *cliUser) spawn(args ...string) *testenv.Process {
	u.t.Helper()
	process := u.e.SpawnPodsweep(u.options(args))
	u.t.Cleanup(func() { u.t.Logf("podsweep %s\n%s", strings.Join(args, " "), process.Output()) })
	return process
}

func cliItems[T any](t *testing.T, result cluster.Result) []T {
	t.Helper()
	var list struct{ Items []T }
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &list), "stdout %q, stderr %q", result.Stdout, result.Stderr)
	return list.Items
}

func cliNamed(name string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Name, pod.GenerateName = name, "" }
}

func cliTerminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// cliSubmit runs a step with injected containers. annotations alternate between keys and values.
func cliSubmit(e *testenv.Env, name, inject string, annotations ...string) string {
	return e.Submit("testdata/cli/step.yaml", testenv.Named(name), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Metadata.Annotations = map[string]string{cluster.InjectAnnotation: inject}
		for pair := range slices.Chunk(annotations, 2) {
			w.Spec.Templates[0].Metadata.Annotations[pair[0]] = pair[1]
		}
	})
}

// cliSubmitWorking runs a step that works until it gets TERM.
func cliSubmitWorking(e *testenv.Env, name string) string {
	return e.Submit("testdata/cli/step.yaml", testenv.Named(name), func(w *wfv1.Workflow) {
		w.Spec.Templates[0].Container.Command = []string{"/sidecar", "-exit-code=7"}
		// Ample, so that a busy machine cannot turn a stop by TERM into one by the kubelet.
		w.Spec.PodSpecPatch = `{"terminationGracePeriodSeconds": 120}`
	})
}
