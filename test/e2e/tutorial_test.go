//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

var (
	// tutorialStep is a block of commands, and the output that the page shows for it.
	tutorialStep = regexp.MustCompile("```sh\n([^`]*)```\n(?:\n```text\n([^`]*)```)?")
	onlyReads    = regexp.MustCompile(`^(kubectl get|podsweep status|podsweep report) `)
)

// shownAs matches output in which only the spacing, the ages and what "..." stands for differ.
func shownAs(shown string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(strings.Join(strings.Fields(shown), " "))
	pattern = regexp.MustCompile(`\b\d+s\b`).ReplaceAllString(pattern, `[\dms]+`)
	return regexp.MustCompile(strings.NewReplacer(` \.\.\.`, `.*`, " ", `\s+`).Replace(pattern))
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	e := parallel(t)
	e.StartArgo()
	// These stand in for pulls from Docker Hub and from the reader's registry.
	tag := func(image, name string) {
		require.NoError(t, e.Run("ctr", "--address", cluster.ContainerdSocket, "--namespace", "k8s.io", "images", "tag", "--force", image, name).Err())
	}
	tag(cluster.BusyboxImage, "docker.io/library/busybox:1")
	require.NoError(t, loadPodsweepImage())
	release := regexp.MustCompile(`appVersion: "?([^"\s]+)`).FindSubmatch(readFile(t, chartDir, "Chart.yaml"))[1]
	tag("podsweep.test/podsweep:1", "podsweep.test/podsweep:"+string(release))

	// A reader who could see other namespaces would find the podsweeps of other tests.
	all := []string{rbacv1.ResourceAll}
	reader := e.NewAccount(testenv.Rules{{APIGroups: all, Resources: all, Verbs: all}}).Kubeconfig(nil)
	bin := t.TempDir()
	shell := func(script string) cluster.Result {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir = shared.Programs.Checkout
		cmd.Env = append(cmd.Environ(), "KUBECONFIG="+reader, "NS="+e.Namespace, "REGISTRY=podsweep.test", "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
		return cluster.Run(cmd)
	}
	page := string(readFile(t, "../../docs/tutorial.md"))
	steps := tutorialStep.FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, steps)
	require.NotContains(t, tutorialStep.ReplaceAllString(page, ""), "```", "a block that would not be checked")
	var result cluster.Result
	defer func() { t.Log("the last output:", result.Stdout, result.Stderr) }()
	for _, step := range steps {
		script, shown := step[1], shownAs(step[2])
		// A reader looks again until the cluster has caught up.
		e.Await(script+"to print "+step[2], func() bool {
			result = shell(script)
			return !onlyReads.MatchString(script) || shown.MatchString(result.Stdout)
		})
		require.NoError(t, result.Err())
		require.Regexp(t, shown, result.Stdout)
	}
	require.FileExists(t, filepath.Join(bin, "podsweep"))
}
