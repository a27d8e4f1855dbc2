package store

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/kube"
)

func TestTheStoreIsBlindWhileOneWatchAfterAnotherIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore(t)
		silentFor := func(span time.Duration, namespace string) {
			time.Sleep(span)
			s.heard(namespace, "pods", kube.ErrSilent)
			s.heard(namespace, "pods", nil)
		}
		for range 2 {
			silentFor(kube.SilentAfter, "a")
			silentFor(0, "b")
		}
		require.NoError(t, s.Blind())
		silentFor(kube.SilentAfter, "a")
		require.EqualError(t, s.Blind(), "3 watches of pods in a row were silent")

		time.Sleep(2 * kube.SilentAfter)
		require.NoError(t, s.Blind())
		silentFor(0, "a")
		assert.NoError(t, s.Blind(), "a watch lived in between")
	})
}

func TestTheStoreIsBlindWhileAListGetsNoAnswerButNotWhileItFails(t *testing.T) {
	s := newStore(t)
	for range silencesToFail {
		assert.False(t, s.heard("a", "pods", syscall.ECONNREFUSED))
		require.NoError(t, s.Blind())
		assert.True(t, s.heard("a", "pods", kube.ErrSilentList))
	}
	require.EqualError(t, s.Blind(), "3 lists of pods in a row were silent")
	s.heard("a", "pods", nil)
	assert.NoError(t, s.Blind())
}
