//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	gatedJob = "testdata/why/gated.yaml"
	quickJob = "testdata/cli/step.yaml"
	// longAgo is past every time that a workflow is given before it counts as stuck.
	longAgo = 30 * time.Minute
)

// asker may read one namespace, and asks why its workflows do not finish.
type asker struct{ *cliUser }

// askNow sees the objects at their true age.
func askNow(t *testing.T, e *testenv.Env) asker {
	t.Helper()
	return asker{newCLIUser(t, e, append(viewRules(), testenv.Allow("cronworkflows.argoproj.io", "list", "watch")))}
}

// askLater sees them as longAgo older.
func askLater(t *testing.T, e *testenv.Env) asker {
	t.Helper()
	a := askNow(t, e)
	agedLong(a.proxy)
	return a
}

func agedLong(proxy *apiproxy.Proxy) *apiproxy.Proxy {
	proxy.On(func(r apiproxy.Request) bool {
		return slices.Contains([]string{"pods", "workflows", "nodes"}, r.Resource)
	}, apiproxy.Backdate(longAgo))
	return proxy
}

func (a asker) verdicts(args ...string) map[string]why.Verdict {
	a.t.Helper()
	result := a.e.PodsweepWith(a.options(append([]string{"status", "-o", "json"}, args...)))
	var document struct{ Workflows []why.Verdict }
	require.NoError(a.t, json.Unmarshal([]byte(result.Stdout), &document), "stdout %q, stderr %q", result.Stdout, result.Stderr)
	byName := map[string]why.Verdict{}
	for _, v := range document.Workflows {
		byName[v.Name] = v
	}
	return byName
}

// told waits for the cluster to reach the state, and expects the words in what status wf/NAME then prints.
// The list of all workflows has to agree. It returns the verdict.
func (a asker) told(name string, state why.State, reason policy.Reason, words ...string) (v why.Verdict) {
	a.t.Helper()
	defer func() {
		if a.t.Failed() {
			a.t.Logf("the last verdict on %s: %+v, for %+v, with the root %+v", name, v, v.Cause, v.Root)
		}
	}()
	var text string
	a.e.Await(fmt.Sprintf("workflow %s to be %s, %s, with %q", name, state, reason, words), func() bool {
		if v = a.verdicts("wf/" + name)[name]; v.State != state || v.Reason != reason {
			return false
		}
		text = a.e.PodsweepWith(a.options([]string{"status", "wf/" + name})).Stdout
		return hang{words: words}.toldIn(text)
	})
	fmt.Fprintf(&a.transcript, "$ podsweep status wf/%s\n%s", name, text)
	assert.Regexp(a.t, fmt.Sprintf(`^Workflow %s (has been|is) %s`, name, strings.ToLower(string(state))), text)
	if v.Root.Command != "" {
		assert.Contains(a.t, text, "\n  "+v.Root.Command+"\n")
	}
	listed := a.verdicts()[name]
	require.NotNil(a.t, listed.Root, name)
	assert.Equal(a.t, fmt.Sprint(v.State, v.Reason, v.Root.Subject), fmt.Sprint(listed.State, listed.Reason, listed.Root.Subject), "%s among all workflows", name)
	return v
}

// paste runs a remedy in a shell, as the admin.
func paste(t *testing.T, e *testenv.Env, command string) string {
	t.Helper()
	require.NotEmpty(t, command)
	result := e.Run("sh", "-ec", command)
	require.NoError(t, result.Err(), command)
	return result.Stdout
}

func awaitWorkflowGone(e *testenv.Env, name string) {
	e.Await("workflow "+name+" to go", func() bool { return e.Kubectl("get", "workflow", name, "--ignore-not-found", "-o", "name") == "" })
}

func withMutexes(names ...string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		w.Spec.Synchronization = &wfv1.Synchronization{}
		for _, name := range names {
			w.Spec.Synchronization.Mutexes = append(w.Spec.Synchronization.Mutexes, &wfv1.Mutex{Name: name})
		}
	}
}

// submitWaiter returns once Argo has put the workflow in line.
func submitWaiter(e *testenv.Env, path, name string, changes ...func(*wfv1.Workflow)) {
	e.Submit(path, append(changes, testenv.Named(name))...)
	e.AwaitPhase(name, wfv1.WorkflowPending)
}

// startArgoForAll starts a controller that serves every namespace, but only the workflows that the change is made to.
func startArgoForAll(e *testenv.Env) (change func(*wfv1.Workflow)) {
	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, append(e.ArgoRules(), testenv.Allow("namespaces", "get", "list", "watch")))
	e.StartArgoWith(testenv.ArgoOptions{
		Options: testenv.Options{Account: account, Args: []string{"--namespaced=false"}}, Config: map[string]string{"instanceID": e.Namespace},
	})
	return withInstance(e.Namespace)
}

func withInstance(id string) func(*wfv1.Workflow) {
	return func(w *wfv1.Workflow) {
		w.Labels = map[string]string{"workflows.argoproj.io/controller-instanceid": id}
	}
}
