//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestNodeAgentRefusesToStartWhenMisconfigured(t *testing.T) {
	e := parallel(t)
	refused := func(options testenv.Options, code int, cause string) {
		t.Helper()
		result := e.PodsweepWith(options)
		assert.Equal(t, code, result.Code, result.Stderr)
		assert.Regexp(t, `(^|\n)podsweep: [^\n]*`+cause+`[^\n]*\n$`, result.Stderr)
		assert.NotContains(t, result.Stderr, "level=warn")
	}
	account := e.NewAccount(nodeRules())
	with := func(args ...string) testenv.Options {
		return testenv.Options{Account: account, Args: nodeArgs(e, args...)}
	}
	refused(with("--runtime-endpoint", cluster.ContainerdSocket), 2, "want unix://")
	refused(with("--runtime-endpoint", "unix://"+t.TempDir()+"/absent.sock"), 1, "no such file")
	refused(with("--node-name="), 2, "--node-name is empty")

	// With no pod to go by, only an account that may read nodes can tell.
	reader := e.NewAccount(nodeRules())
	reader.Grant("", testenv.Rules{testenv.Allow("nodes", "get")})
	refused(testenv.Options{Account: reader, Args: nodeArgs(e, "--node-name=elsewhere")}, 1, "has no node elsewhere")
	early := nodeStart(e, "--node-name=elsewhere")

	nodeCreate(e, "witness")
	for resource, verbs := range map[string][]string{"pods": {"get", "list", "watch"}, "events": {"create"}} {
		for _, verb := range verbs {
			lacking := testenv.Options{Account: e.NewAccount(nodeRules().Without(resource, verb)), Args: nodeArgs(e)}
			refused(lacking, 1, "missing permission to "+verb+" "+resource+" in namespace "+e.Namespace+":")
		}
	}
	processes := nodeRunning(e, "witness")
	refused(with("--node-name=elsewhere"), 1, "runs pod "+e.Namespace+"/witness of node "+cluster.Node)
	assert.Equal(t, 1, early.AwaitExit())
	assert.Contains(t, early.Tail(1), "--node-name is elsewhere")
	assert.True(t, processes["witness"].Alive())
}
