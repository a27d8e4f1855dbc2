package executor

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestARecipeMatchesByNameAndImage(t *testing.T) {
	container := &corev1.Container{Name: "logs", Image: "example.com:5000/fluent/fluent-bit:3.2@sha256:abc"}
	for _, c := range []struct {
		recipe Recipe
		want   bool
	}{
		{Recipe{Container: "logs"}, true},
		{Recipe{Image: "*/fluent-bit"}, true},
		{Recipe{Image: "*/fluent-bit:3.*"}, true},
		{Recipe{Image: "example.com:5000/fluent/fluent-bit:3.2"}, true},
		{Recipe{Image: "*@sha256:abc"}, true},
		{Recipe{Container: "logs", Image: "example.com:5000/*"}, true},
		{Recipe{Container: "other", Image: "*"}, false},
		{Recipe{Container: "logs", Image: "*/fluent-bit:2.*"}, false},
		{Recipe{Image: "fluent-bit"}, false},
		{Recipe{Image: "example.com"}, false},
		{Recipe{Image: "["}, false},
		{Recipe{}, false},
	} {
		assert.Equal(t, c.want, c.recipe.Matches(container), "%+v", c.recipe)
	}
	container.Command = []string{"/var/run/argo/argoexec", "emissary"}
	assert.False(t, Recipe{Image: "*/fluent-bit"}.Matches(container), "a step's own container")
}

func TestARecipeWithNoCommandLeavesThatToTheNext(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "proxy", Image: "example.com/proxy:1"}}}}
	command, err := KillCommand(pod, "proxy", syscall.SIGTERM, []Recipe{
		{Container: "proxy", Stop: StopByKubelet}, {Container: "proxy", Network: true}, {Image: "*/proxy", Command: []string{"/quit"}},
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"/quit"}, command)
}
