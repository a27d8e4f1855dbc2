//go:build e2e

package e2e

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestNodeAgentDocumentedExampleWorks(t *testing.T) {
	e := parallel(t)
	page := readFile(t, "../../docs/reference/node-agent.md")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, blocks, 2)
	variables := []string{"NODE=" + cluster.Node, "BUSYBOX_IMAGE=" + cluster.BusyboxImage}
	account := e.NewAccount(append(nodeRules(), testenv.Allow("pods", "create", "delete"), testenv.Allow("events", "list")))
	shell := func(script string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Env = append(append(cmd.Environ(), variables...), "KUBECONFIG="+account.Kubeconfig(nil))
		return cmd
	}

	// The added flags keep it apart from other tests.
	address := e.Cluster.Address("127.0.0.1")
	agent, err := cluster.Start(shell("exec "+blocks[0][1]+" --namespace "+e.Namespace+" --listen "+address), filepath.Join(t.TempDir(), "agent.log"))
	require.NoError(t, err)
	t.Cleanup(agent.Kill)
	e.Await("the agent to be ready", func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})

	result := cluster.Run(shell(blocks[1][1]))
	require.NoError(t, result.Err())
	t.Log(result.Stdout, agent.Output())
	e.AwaitEvent("deaf", "GraceShortened")
}
