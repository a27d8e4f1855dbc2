package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

func TestKubeletCanSignal(t *testing.T) {
	can := func(container string, changes ...change) bool {
		s := newScene(changes...)
		return KubeletCanSignal(s.Facts, s.Setup, container, stopEpoch)
	}
	assert.True(t, can("proxy"))
	assert.True(t, can("main"))
	assert.False(t, can("wait"))
	for name, obstacle := range map[string]change{
		"its own command":    on("proxy", func(c *argo.Container) { c.Traits.OwnCommand = true }),
		"it would restart":   on("proxy", func(c *argo.Container) { c.MayRestart = true }),
		"admission refused":  record("proxy", argo.StopRecord{Refused: stopEpoch}),
		"turned off":         func(s *scene) { s.KubeletStop = false },
		"it may fail a step": all(exit("main", 0), func(s *scene) { s.Pod.Containers, s.Pod.Retryable = s.Pod.Containers[1:], true }),
	} {
		assert.False(t, can("proxy", obstacle), name)
	}
}
