//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestRunNamesWhatIsMissingAndExits(t *testing.T) {
	e := parallel(t)
	run := func(options testenv.Options, args ...string) string {
		options.Args = append([]string{"run", "--listen=", "--log-level=error"}, args...)
		result := e.PodsweepWith(options)
		assert.Equal(t, 1, result.Code, result.Stderr)
		assert.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
		return result.Stderr
	}
	without := func(resource, verb string) testenv.Options {
		return testenv.Options{Account: e.NewAccount(testenv.PodsweepRules().Without(resource, verb))}
	}
	here := "--namespace=" + e.Namespace

	assert.Contains(t, run(without("pods/exec", "create"), here), "missing permission to create pods/exec in namespace "+e.Namespace+": grant")
	assert.Contains(t, run(without("pods", "watch"), here, "--dry-run"), "missing permission to watch pods in")
	assert.Contains(t, run(without("workflows", "get"), here, "--dry-run"), "missing permission to get workflows.argoproj.io in")
	assert.Contains(t, run(testenv.Options{}, here, "--force-delete-lost-after=1h"), "get nodes cluster-wide")
	assert.Contains(t, run(testenv.Options{}), "--namespace")

	// The API server is asked for a resource that it really does not serve.
	noCRD := e.NewProxy()
	noCRD.On(func(r apiproxy.Request) bool { return r.Resource == "workflows" }, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		r.URL.Path = strings.Replace(r.URL.Path, "/v1alpha1/", "/v0/", 1)
		forward.ServeHTTP(w, r)
	})
	assert.Contains(t, run(testenv.Options{Proxy: noCRD}, here), "has no CRD workflows.argoproj.io: install Argo Workflows")
}

func TestRunOutlastsAnOutageOfTheAPIServer(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	proxy := e.NewProxy()
	proxy.Down()
	podsweep := spawnListening(e, testenv.Options{Proxy: proxy, Args: []string{"run", "-n", e.Namespace}})
	status := func(path string) int {
		code, _ := podsweep.Get(path)
		return code
	}

	podsweep.AwaitOutput("Cannot reach the API server")
	first, _, _ := strings.Cut(podsweep.Output(), "\n")
	assert.Contains(t, first, proxy.URL())
	assert.Contains(t, first, "namespaces="+e.Namespace)
	assert.Equal(t, http.StatusOK, status("/healthz"))
	assert.Equal(t, http.StatusServiceUnavailable, status("/readyz"))
	require.NoError(t, proxy.Up())
	awaitReady(e, podsweep)

	proxy.Down()
	name := e.Submit(meshed)
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	assert.Equal(t, http.StatusOK, status("/healthz"))
	assert.Zero(t, podsweep.Metric("podsweep_watch_up", "resource=pods"))
	require.NoError(t, proxy.Up())
	meshedSucceeds(t, e, name)
}

func TestRunKeepsFaultsToTheirNamespaceAndWorkflow(t *testing.T) {
	e := parallel(t)
	forbidden, deleted := testenv.New(t, shared), testenv.New(t, shared)
	account := e.NewAccount(testenv.PodsweepRules())
	revoke := account.Grant(forbidden.Namespace, testenv.PodsweepRules())
	account.Grant(deleted.Namespace, testenv.PodsweepRules())
	// Argo's CRD accepts this workflow, though no typed client can decode a list that holds it.
	e.CreateSteps(testenv.StepOptions{Name: "broken"}).Record(wfv1.WorkflowSucceeded)
	e.Kubectl("patch", "workflow", "broken", "--type=merge", "--patch", `{"spec": {"podGC": ["not an object"]}}`)
	podsweep := e.StartPodsweepWith(testenv.Options{Account: account, Args: []string{"-n", forbidden.Namespace, "-n", deleted.Namespace}})
	assert.Contains(t, e.AwaitEvent("broken-0", "WorkflowUnreadable").Message, "podGC")

	revoke()
	require.NoError(t, e.Cluster.Kube.CoreV1().Namespaces().Delete(t.Context(), deleted.Namespace, metav1.DeleteOptions{}))
	podsweep.Proxy.ExpireWatches("pods")
	podsweep.AwaitOutput("Watch failed", forbidden.Namespace, "forbidden")

	e.CreateSteps(testenv.StepOptions{Name: "sound"}).Record(wfv1.WorkflowSucceeded)
	e.AwaitPod("sound-0", testenv.LabelledCompleted)
	assert.Empty(t, podsweep.Proxy.Requests(apiproxy.Writes.Named("broken-0")))
	e.Kubectl("delete", "workflow", "broken", "--wait=false")
	code, _ := podsweep.Get("/readyz")
	assert.Equal(t, http.StatusOK, code)
}

// It observes, so that serving the whole cluster disturbs no other test.
func TestRunServesAllNamespacesLessThoseLeftOut(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	reader := e.NewAccount(nil)
	reader.Grant("", testenv.Rules{testenv.Allow("pods", "list", "watch"), testenv.Allow("workflows.argoproj.io", "get", "list", "watch")})
	labelled := func(w *wfv1.Workflow) { w.Spec.PodMetadata = &wfv1.Metadata{Labels: map[string]string{"team": "data"}} }
	chosen, other := e.Submit(meshed, testenv.Named("chosen"), labelled), e.Submit(meshed, testenv.Named("other"))
	e.AwaitPod(chosen, testenv.Terminated(testenv.Uploader()))
	e.AwaitPod(other, testenv.Terminated(testenv.Uploader()))

	start := func(args ...string) *testenv.Process {
		return e.SpawnPodsweep(testenv.Options{Account: reader, Args: append([]string{"run", "--listen="}, args...)})
	}
	all := start("--dry-run")
	selected := start("--stop=observe", "--gc=off", "--selector=team=data")
	excluded := start("--dry-run", "--exclude-namespace", e.Namespace)
	off := start("--dry-run", "--stop=off")
	here := "namespace=" + e.Namespace

	all.AwaitOutput("Would act", "action=Term", here, "pod=chosen")
	all.AwaitOutput("Would act", "action=Term", here, "pod=other")
	selected.AwaitOutput("Would act", here, "pod=chosen")
	excluded.AwaitOutput("Deletion is paused")
	off.AwaitOutput("Deletion is paused")
	e.Consistently("each keeps to its scope", 2*time.Second, func() bool {
		return !strings.Contains(selected.Output(), "pod=other") && !strings.Contains(excluded.Output(), here) && !strings.Contains(off.Output(), "action=Term")
	})
	for _, p := range []*testenv.Process{all, selected, excluded, off} {
		assert.Empty(t, p.Proxy.Requests(apiproxy.Writes))
	}
}
