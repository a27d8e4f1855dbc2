package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheChoiceOfArgoIsChecked(t *testing.T) {
	built := t.TempDir()
	for _, part := range []string{"bin/workflow-controller", "bin/argoexec", "src/manifests"} {
		require.NoError(t, os.MkdirAll(filepath.Join(built, part), 0o755))
	}
	choose := func(release, dir string) (Programs, error) {
		t.Setenv("ARGO", release)
		t.Setenv("ARGO_DIR", dir)
		var p Programs
		err := p.argo(t.Context())
		return p, err
	}

	p, err := choose("", built)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(built, "src"), p.ArgoSource)
	_, err = choose("v4.0.5", built)
	assert.ErrorContains(t, err, "set only one")
	_, err = choose("4.0", "")
	assert.ErrorContains(t, err, "such as v4.0.5")
	_, err = choose("", filepath.Join(built, "bin"))
	assert.ErrorContains(t, err, "bin/argoexec")
}
