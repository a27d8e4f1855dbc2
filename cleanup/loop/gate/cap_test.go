package gate

import (
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

func TestADeleteIsStoredBeforeItIsMadeAndOnlyALaterFalseLiftsTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := logtest.NewNullLogger()
		var heard policy.Pause
		g := New(settings.Cap{Deletes: 1, Per: time.Hour}, log, func(pause policy.Pause) { heard = pause })
		obey(g, policy.Pause{})
		for _, fault := range []error{assert.AnError, nil} {
			go func() {
				<-g.WantsWrite()
				w := g.BeginWrite()
				assert.Len(t, w.Deletes, 1)
				g.EndWrite(w, fault)
			}()
			_, err := g.Charge(t.Context())
			require.ErrorIs(t, err, fault)
		}

		_, err := g.Charge(t.Context())
		require.ErrorIs(t, err, ErrCapReached)
		obey(g, policy.Pause{})
		assert.True(t, heard.Cap, "that version is from before the cap was reached")
		assert.True(t, g.BeginWrite().Tripping)
		obey(g, policy.Pause{Cap: true})
		obey(g, policy.Pause{})
		assert.False(t, heard.Cap)
	})
}
