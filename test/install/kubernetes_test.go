package install

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const releaseDir = "v1.2.3/bin/linux/" + runtime.GOARCH + "/"

// release has the layout of the official one.
func release() fstest.MapFS {
	files := fstest.MapFS{}
	for _, name := range kubernetesPrograms {
		content := []byte("the program " + name)
		files[releaseDir+name] = &fstest.MapFile{Data: content}
		files[releaseDir+name+".sha256"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x\n", sha256.Sum256(content))}
	}
	return files
}

func downloadFrom(t *testing.T, files fstest.MapFS, home string) error {
	t.Helper()
	server := httptest.NewServer(http.FileServerFS(files))
	defer server.Close()
	return downloadKubernetes(t.Context(), server.URL, "1.2.3", home)
}

func TestAReleaseWithGoodChecksumsIsInstalled(t *testing.T) {
	home := filepath.Join(t.TempDir(), "kubernetes")
	require.NoError(t, downloadFrom(t, release(), home))
	for _, name := range kubernetesPrograms {
		path := filepath.Join(home, "bin", name)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "the program "+name, string(content))
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o755), info.Mode())
	}
}

func TestADamagedReleaseInstallsNothingAndCanBeRetried(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(fstest.MapFS)
		want   string
	}{
		"an altered program": {func(files fstest.MapFS) { files[releaseDir+"kubelet"].Data = []byte("other") }, "kubelet has checksum"},
		"an empty checksum":  {func(files fstest.MapFS) { files[releaseDir+"kubelet.sha256"].Data = nil }, "kubelet has checksum"},
		"a missing checksum": {func(files fstest.MapFS) { delete(files, releaseDir+"kubelet.sha256") }, "kubelet.sha256: 404"},
	} {
		t.Run(name, func(t *testing.T) {
			home := filepath.Join(t.TempDir(), "kubernetes")
			files := release()
			test.damage(files)
			require.ErrorContains(t, downloadFrom(t, files, home), test.want)
			assert.NoDirExists(t, home)

			require.NoError(t, downloadFrom(t, release(), home))
			assert.FileExists(t, filepath.Join(home, "bin", "kubelet"))
		})
	}
}
