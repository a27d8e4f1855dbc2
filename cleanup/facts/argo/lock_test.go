package argo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHoldersAreReadAsEachReleaseOfArgoWritesThem(t *testing.T) {
	w, _, err := ReadWorkflow([]byte(`{"metadata": {"name": "w"}, "status": {"synchronization": {
		"semaphore": {"holding": [{"semaphore": "ml/ConfigMap/c/k", "holders": ["w", "w-1", "ml/w", "ml/w/w-2"]}, {"semaphore": "released"}]}
	}}}`))
	require.NoError(t, err)
	const lock = "ml/ConfigMap/c/k"
	assert.Equal(t, []Hold{{lock, ""}, {lock, "w-1"}, {lock, ""}, {lock, "w-2"}}, w.Course.Holds)
}
