package install

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheEstimateFollowsTheSizeOfWhatIsLeft(t *testing.T) {
	start := time.Now()
	m := newMeter(map[string]int64{"a": 100, "b": 150, "c": 500, "d": 250}, start)
	assert.Empty(t, m.begin("a", start.Add(time.Minute)), "nothing is done yet")
	assert.Equal(t, "10%, about 9 min left", m.begin("b", start.Add(59*time.Second)))
	assert.Empty(t, m.begin("c", start.Add(58*time.Second+progressEvery)), "too soon after the last")
	assert.Equal(t, "75%, about 2 min left", m.begin("d", start.Add(5*time.Minute)))
}

func TestABuildCountsOnlyWhatIsStaleAndReportsTheCompilersError(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	write("go.mod", "module tiny\n")
	write("main.go", "package main\nfunc main() {}\n")
	build := goBuild{what: "tiny", dir: dir, bin: filepath.Join(dir, "bin"), env: []string{"GOWORK=off"}, packages: []string{"."}}
	require.NoError(t, build.run(t.Context()))
	assert.FileExists(t, filepath.Join(dir, "bin", "tiny"))

	const broken = "package main\nfunc main() { missing() }\n"
	write("main.go", broken)
	sizes, err := build.stale(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]int64{"tiny": int64(len(broken))}, sizes)
	assert.ErrorContains(t, build.run(t.Context()), "undefined: missing")
}
