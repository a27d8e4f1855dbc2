//go:build e2e

package release

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestImageHoldsOnlyPodsweepAndFinishesAStuckWorkflow(t *testing.T) {
	const image = "podsweep.test/podsweep:built"
	useScratchStorage(t)
	run(t, "make", "-C", shared.Programs.Checkout, "image", "IMAGE_TOOL=buildah", "IMAGE="+image, "VERSION=v1.2.3", "IMAGEFLAGS="+localBuilder(t))

	var inspected struct {
		OCIv1 struct {
			Config struct {
				User       string
				Entrypoint []string
			}
		}
	}
	require.NoError(t, json.Unmarshal([]byte(run(t, "buildah", "inspect", "--type", "image", image)), &inspected))
	assert.Equal(t, "65532:65532", inspected.OCIv1.Config.User)
	assert.Equal(t, []string{"/podsweep"}, inspected.OCIv1.Config.Entrypoint)

	container := run(t, "buildah", "from", "--pull-never", image)
	var files []string
	require.NoError(t, fs.WalkDir(os.DirFS(run(t, "buildah", "mount", container)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	assert.ElementsMatch(t, []string{"podsweep", "LICENSE", "etc/ssl/certs/ca-certificates.crt"}, files)
	assert.Contains(t, run(t, "buildah", "run", container, "/podsweep", "version"), "podsweep v1.2.3 ")

	path := filepath.Join(t.TempDir(), "image.tar")
	run(t, "buildah", "push", image, "docker-archive:"+path+":"+image)
	archive, err := os.Open(path)
	require.NoError(t, err)
	defer archive.Close()
	require.NoError(t, shared.ImportImage(t.Context(), archive))

	e := testenv.New(t, shared)
	e.StartArgo("--pod-cleanup-workers=0")
	e.Helm("install", "--wait", "podsweep", filepath.Join(shared.Programs.Checkout, "charts/podsweep"),
		"--set", "singleNamespace=true,image.registry=podsweep.test,image.repository=podsweep,image.tag=built,image.pullPolicy=Never")
	e.AwaitPhase(e.Submit(meshed), wfv1.WorkflowSucceeded)
}

// useScratchStorage keeps buildah away from the user's own images.
func useScratchStorage(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "storage.conf")
	text := "[storage]\ndriver = 'vfs'\ngraphroot = '" + dir + "/graph'\nrunroot = '" + dir + "/run'\n"
	require.NoError(t, os.WriteFile(config, []byte(text), 0o644))
	t.Setenv("CONTAINERS_STORAGE_CONF", config)
	t.Setenv("BUILDAH_ISOLATION", "chroot")
}

// localBuilder makes a builder base of busybox and this machine's Go, since there is
// no route to a registry. It returns the flags that make a build use it.
func localBuilder(t *testing.T) string {
	t.Helper()
	const name, certificates = "localhost/builder", "/etc/ssl/certs/ca-certificates.crt"
	busybox, err := exec.LookPath("busybox")
	require.NoError(t, err)
	base := run(t, "buildah", "from", "scratch")
	run(t, "buildah", "copy", base, busybox, "/bin/sh")
	run(t, "buildah", "copy", base, certificates, certificates)
	run(t, "buildah", "config", "--env", "PATH=/goroot/bin:/bin", "--env", "GOROOT=/goroot", "--env", "GOMODCACHE=/modules", "--env", "GOCACHE=/cache",
		"--env", "GOPROXY=off", "--env", "GOTMPDIR=/", base)
	run(t, "buildah", "commit", "--rm", base, name)
	return strings.Join([]string{
		"--pull-never --build-arg BUILDER=" + name,
		"--volume", run(t, "go", "env", "GOROOT") + ":/goroot:ro",
		"--volume", run(t, "go", "env", "GOMODCACHE") + ":/modules:ro",
		"--volume", run(t, "go", "env", "GOCACHE") + ":/cache",
	}, " ")
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	result := cluster.Run(exec.CommandContext(t.Context(), program, args...))
	require.NoError(t, result.Err())
	return strings.TrimSpace(result.Stdout)
}
