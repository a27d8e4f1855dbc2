//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestDistArchiveHoldsAWorkingBinary(t *testing.T) {
	e := parallel(t)
	dist, again, installed := t.TempDir(), t.TempDir(), t.TempDir()
	// Without -trimpath, the build finds its packages in Go's cache.
	for dir, umask := range map[string]string{dist: "022", again: "077"} {
		distRun(t, shared.Programs.Checkout, "sh", "-c", "umask "+umask+` && make dist "$@"`, "sh", "DIST="+dir, "PLATFORMS=linux/"+runtime.GOARCH, "DISTFLAGS=", "VERSION=v1.2.3+gabc")
	}
	checksums := string(readFile(t, dist, "checksums.txt"))
	assert.Equal(t, checksums, string(readFile(t, again, "checksums.txt")))

	name := "podsweep_v1.2.3_linux_" + runtime.GOARCH
	archive, sbom := name+".tar.gz", name+".cdx.json"
	assert.Equal(t, sbom+": OK\n"+archive+": OK\npodsweep-1.2.3.tgz: OK\npodsweep.yaml: OK", distRun(t, dist, "sha256sum", "--check", "checksums.txt"))
	assert.Contains(t, string(readFile(t, dist, sbom)), "pkg:golang/k8s.io/client-go@")
	var krew struct {
		Spec struct {
			Platforms []struct{ URI, SHA256 string }
		}
	}
	require.NoError(t, yaml.Unmarshal(readFile(t, dist, "podsweep.yaml"), &krew))
	require.Len(t, krew.Spec.Platforms, 1)
	assert.Contains(t, checksums, krew.Spec.Platforms[0].SHA256+"  "+path.Base(krew.Spec.Platforms[0].URI)+"\n")
	assert.Contains(t, distRun(t, dist, "helm", "template", "podsweep-1.2.3.tgz"), "podsweep:v1.2.3")
	distRun(t, installed, "tar", "-xzf", filepath.Join(dist, archive))
	assert.FileExists(t, filepath.Join(installed, "LICENSE"))
	distFinishesAStuckWorkflow(t, e, installed, "v1.2.3+gabc")
}

func TestDistGoInstallGivesAWorkingBinary(t *testing.T) {
	const module = "github.com/podsweep/podsweep"
	e := parallel(t)
	repository, scratch, installed := t.TempDir(), t.TempDir(), t.TempDir()
	git := func(args ...string) string {
		return distRun(t, shared.Programs.Checkout, "env", append([]string{"GIT_CONFIG_GLOBAL=" + os.DevNull,
			"git", "-c", "user.name=test", "-c", "user.email=test@podsweep.test", "--git-dir", repository, "--work-tree", "."}, args...)...)
	}
	distRun(t, repository, "git", "init", "--bare")
	git("add", "--all")
	git("commit", "--message", "Snapshot")
	// Go's build cache takes a version's content to be fixed for good.
	version := "v0.0.1-tree" + git("rev-parse", "--short", "HEAD^{tree}")
	git("tag", version)

	// The module cache has the dependencies. An overlay keeps this made-up version out of it.
	const install = `cache=$(go env GOMODCACHE) && mkdir upper work &&
		mount -t overlay overlay -o "lowerdir=$cache,upperdir=upper,workdir=work" "$cache" && go install "$0"`
	distRun(t, scratch, "env", "GOBIN="+installed, "CGO_ENABLED=0", "GOFLAGS=", "GOPROXY=off", "GOPRIVATE="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"unshare", "--mount", "sh", "-c", install, module+"/cmd/podsweep@"+version)
	distFinishesAStuckWorkflow(t, e, installed, version)
}

func distFinishesAStuckWorkflow(t *testing.T, e *testenv.Env, dir, version string) {
	t.Helper()
	assert.Contains(t, distRun(t, dir, "./podsweep", "version"), "podsweep "+version+" ")

	e.StartArgo(noArgoCleanup)
	name := e.Submit(meshed, func(w *wfv1.Workflow) { w.Spec.PodGC = gcAtOnce() })
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()), testenv.Running("proxy"))

	cmd := exec.Command("./podsweep", "run", "--kubeconfig", e.NewAccount(testenv.PodsweepRules()).Kubeconfig(nil),
		"--namespace", e.Namespace, "--argo-namespace", e.Namespace, "--listen=")
	cmd.Dir = dir
	podsweep, err := cluster.Start(cmd, filepath.Join(shared.Logs, t.Name()+".log"))
	require.NoError(t, err)
	defer podsweep.Kill()
	e.AwaitPhase(name, wfv1.WorkflowSucceeded)
	e.AwaitPodGone(name)
}

// distRun has no time limit of its own, since it may have to compile.
func distRun(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	result := cluster.Run(cmd)
	require.NoError(t, result.Err())
	return strings.TrimSpace(result.Stdout)
}
