package team

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func read(key, value string) *Settings {
	return Read(&metav1.ObjectMeta{Annotations: map[string]string{key: value}})
}

func TestAValueIsReadHoweverItWasTyped(t *testing.T) {
	assert.Equal(t, &Settings{Stop: "observe"}, read(stopKey, " Observe\n"))
	assert.Equal(t, &Settings{GC: "off"}, read(gcKey, "OFF"))
	assert.Equal(t, &Settings{Keep: true}, read(keepKey, "True"))
	assert.Equal(t, &Settings{RetainFailed: Period{Given: true, After: 36 * time.Hour}}, read(retainFailedKey, "1d12h "))
	assert.Equal(t, &Settings{RetainSucceeded: Period{Given: true}}, read(retainSucceededKey, "0s"))
	assert.Equal(t, &Settings{RetainSucceeded: Period{Given: true, Off: true}}, read(retainSucceededKey, "off"))
	assert.Equal(t, &Settings{Keep: true}, Read(&metav1.ObjectMeta{Labels: map[string]string{keepKey: "true"}}))
	assert.Nil(t, read(keepKey, "false"))
	assert.Nil(t, read("podsweep/let-finish", "proxy"))
}

func TestAValueThatDoesNotParseIsTheMildestAndIsNamed(t *testing.T) {
	never := Period{Given: true, Off: true}
	assert.Equal(t, &Settings{GC: "off", Fault: `podsweep/gc is "enforce": want observe or off. It counts as off.`}, read(gcKey, "enforce"))
	assert.Equal(t, &Settings{Keep: true, KeepFault: `podsweep/keep is "no": want true or false. It counts as true.`}, read(keepKey, "no"))
	for _, value := range []string{"", "7", "-1h", "7 days", "1.5d", "999999999d", "\x1b[2J", strings.Repeat("9", 200_000)} {
		s := read(retainFailedKey, value)
		require.Equal(t, never, s.RetainFailed, value)
		assert.Contains(t, s.Fault, "want off, or a duration")
		assert.Less(t, len(s.Fault), 200)
		assert.NotContains(t, s.Fault, "\x1b")
	}
	s := read("podsweep/retain-fail", "30d")
	assert.Equal(t, []Period{never, never}, []Period{s.RetainSucceeded, s.RetainFailed})
	assert.Contains(t, s.Fault, "podsweep/retain-fail is unknown")
}
