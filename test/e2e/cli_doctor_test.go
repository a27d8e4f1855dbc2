//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/command/doctor"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestCLIDoctorNamesEachPermissionThatIsTakenAway(t *testing.T) {
	e := parallel(t)
	denied := func(account *testenv.Account, code int, args ...string) (details []string) {
		result := e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: append([]string{"doctor", "--argo-namespace", e.Namespace, "-o", "json"}, args...)})
		assert.Equal(t, code, result.Code, result.Stdout)
		for _, finding := range cliItems[doctor.Finding](t, result) {
			assert.Equal(t, finding.Verdict == doctor.Pass, finding.Remedy == "", "%v", finding)
			if finding.Check == doctor.PermissionCheck && finding.Verdict == doctor.Fail {
				details = append(details, finding.Detail)
			}
		}
		return details
	}
	full := e.NewAccount(testenv.PodsweepRules())
	assert.Empty(t, denied(full, 0, "--leader-elect"))
	assert.Equal(t, []string{"may not get nodes cluster-wide"}, denied(full, 1, "--force-delete-lost-after=5m"))

	for _, needed := range []struct {
		resource, group string
		verbs           []string
	}{
		{"pods", "", []string{"get", "list", "watch", "patch", "delete"}},
		{"pods/exec", "", []string{"get", "create"}},
		{"workflows", ".argoproj.io", []string{"get", "list", "watch"}},
		{"events", "", []string{"create"}},
		{"configmaps", "", []string{"list", "watch"}},
		{"leases", ".coordination.k8s.io", []string{"get", "create", "update"}},
	} {
		for _, verb := range needed.verbs {
			want := fmt.Sprintf("may not %s %s%s in namespace %s", verb, needed.resource, needed.group, e.Namespace)
			assert.Equal(t, []string{want}, denied(e.NewAccount(testenv.PodsweepRules().Without(needed.resource, verb)), 1, "--leader-elect"))
		}
	}

	// A config file brings its own scope, and asks only for what its settings need.
	reader := e.NewAccount(testenv.PodsweepRules().Without("pods", "get", "patch", "delete").Without("pods/exec").Without("leases"))
	file := tempFile(t, "dryRun: true\nleaderElect: true\nnamespaces: ["+e.Namespace+"]\n")
	assert.Empty(t, denied(reader, 0, "--config", file))
	file = tempFile(t, "dryRun: true\n")
	assert.Contains(t, denied(reader, 1, "--config", file), "may not list pods cluster-wide")

	impersonated := e.Run("podsweep", "doctor", "-n", e.Namespace, "--argo-namespace", e.Namespace, "--as", "system:serviceaccount:"+e.Namespace+":"+reader.Name)
	assert.Contains(t, impersonated.Stdout, "may not delete pods")
}

func TestCLIDoctorTriesExecAndAdmissionAndChangesNothing(t *testing.T) {
	e := parallel(t)
	u := newCLIUser(t, e, testenv.PodsweepRules())
	plain := e.CreatePod("testdata/cli/wrapped-pod.yaml", podNamed("web-0"))
	e.AwaitPod(plain, testenv.Running("main"))
	assert.Regexp(t, `SKIP +Exec +there is no workflow pod`, u.run(0, "doctor").Stdout)
	assert.Empty(t, u.proxy.Requests(apiproxy.Execs))
	assert.NotRegexp(t, `FAIL|WARN|SKIP +[^I ]`, u.run(0, "doctor", "pod/web-0").Stdout)

	shellless := e.CreatePod("testdata/deaf-pod.yaml", podNamed("step"), asStep)
	before := e.AwaitPod(shellless, testenv.Running("main"))
	out := u.run(0, "doctor").Stdout
	assert.Regexp(t, `PASS +Exec over spdy +reached container main of pod \S+/step\nPASS +Exec over websocket .*\nPASS +Kubelet stop .*@stopped`, out)

	u.proxy.On(apiproxy.Execs.Over(apiproxy.SPDY), apiproxy.Refuse(http.StatusBadRequest))
	assert.Regexp(t, `WARN +Exec over spdy .*\n +remedy: .*--exec-protocol=websocket`, u.run(0, "doctor").Stdout)
	u.proxy.On(apiproxy.Execs, apiproxy.Swallow)
	refuseImagePatches(e, "images are fixed")
	u.proxy.On(func(r apiproxy.Request) bool { return r.Path == "/apis/argoproj.io/v1alpha1" }, apiproxy.Refuse(http.StatusNotFound))
	out = u.run(1, "doctor", "--exec-timeout=1s", "--argo-configmap=absent").Stdout
	for _, failure := range []string{
		`CRD .*\n +remedy: +install Argo`,
		`Argo's settings .*paused\n +remedy: .*--argo-configmap`,
		`Exec over spdy .*timed out.*\n +remedy: .*proxy`,
		`Exec over websocket .*timed out.*\n +remedy: .*proxy`,
		`Kubelet stop .*images are fixed.*\n +remedy: .*admission policy`,
	} {
		assert.Regexp(t, "FAIL +"+failure, out)
	}

	after := e.Pod(shellless)
	assert.Equal(t, before.Spec, after.Spec)
	assert.Equal(t, before.Annotations, after.Annotations)
	for _, request := range u.proxy.Requests(apiproxy.Writes) {
		harmless := slices.Equal(request.Query["command"], []string{"true"}) || request.Query.Get("dryRun") == "All"
		assert.True(t, harmless || request.Resource == "selfsubjectaccessreviews", request.String())
	}
}
