//go:build e2e

package wide

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestAPausedAgentCostsOnlyItsOwnNodeTheExec(t *testing.T) {
	const stalledPaths, letFinish = "podsweep_exec_path_stalled", "podsweep/let-finish"
	e := testenv.New(t, shared)
	e.StartArgo(noArgoCleanup)
	// The annotation keeps podsweep from a sidecar until the test releases it.
	hold := func(prefix, node string, count int) (names []string) {
		for i := range count {
			names = append(names, e.Submit(meshed, testenv.Named(fmt.Sprint(prefix, "-", i)), on(node), annotated(letFinish, "proxy")))
		}
		return names
	}
	release := func(names []string) {
		e.Kubectl(slices.Concat([]string{"annotate", "pod"}, names, []string{letFinish + "-"})...)
	}
	// Four stalled execs would take all of Argo's cleanup workers.
	stalled, healthy, resumed := hold("stalled", cluster.SecondNode, 4), hold("healthy", cluster.Node, 3), hold("resumed", cluster.SecondNode, 1)
	for _, name := range slices.Concat(stalled, healthy, resumed) {
		e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	}
	podsweep := e.StartPodsweep("--exec-timeout=20s")
	execs := func(name string) []apiproxy.Request { return podsweep.Proxy.Requests(apiproxy.Execs.Named(name)) }

	agent := shared.Second.Agent
	agent.Signal(syscall.SIGSTOP)
	defer agent.Signal(syscall.SIGCONT)
	release(stalled)
	for _, name := range stalled {
		e.Await("an exec for "+name, func() bool { return len(execs(name)) > 0 })
	}
	release(healthy)

	for _, name := range stalled {
		record := succeeds(t, e, name)
		assert.NotZero(t, record.KubeletStop, name)
		assert.Contains(t, record.Undeliverable, "upgrade", name)
		for _, other := range healthy {
			assert.Less(t, e.AwaitTERM(other, "proxy"), record.Term, "%s waited for the exec of %s to end", other, name)
		}
	}
	for _, name := range healthy {
		succeedsByExec(t, e, name)
		assert.Len(t, execs(name), 1, name)
	}
	assert.EqualValues(t, len(stalled), podsweep.Metric(execFailures))
	assert.EqualValues(t, 1, podsweep.Metric(stalledPaths, "node="+cluster.SecondNode))
	assert.EqualValues(t, 1, podsweep.Metric(stalledPaths))

	agent.Signal(syscall.SIGCONT)
	// Logs take the tunnel too, so they can be read only now.
	for _, name := range stalled {
		assert.Contains(t, e.Logs(name, "proxy"), "got TERM", name)
	}
	release(resumed)
	succeedsByExec(t, e, resumed[0])
	assert.EqualValues(t, len(stalled), podsweep.Metric(execFailures))
	assert.Zero(t, podsweep.Metric(stalledPaths))
}
