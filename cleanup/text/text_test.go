package text

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTextOverTheLimitIsCutAndNeverInsideACharacter(t *testing.T) {
	assert.Equal(t, "12345678", Clip("12345678", 8))
	assert.Equal(t, "12345...", Clip("123456789", 8))
	assert.Equal(t, "éé...", Clip("ééééé", 8))
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	assert.Equal(t, `a\x1b[2J\r\nb\u202e\u009b "é" 日本 `+"\uFFFD", Printable("a\x1b[2J\r\nb\u202e\u009b \"é\" 日本 \xff"))
}

func TestDurationsTakeDaysAndReadBackAsWritten(t *testing.T) {
	for text, want := range map[string]time.Duration{"7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "1.5h": 90 * time.Minute, "30s1m": 90 * time.Second, "0": 0} {
		for _, text := range []string{text, Duration(&want)} {
			got, err := ParseDuration(text)
			assert.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
	for _, text := range []string{"", "7", "-1s", "-1d", "d", "off", "999999999d"} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, "7d", text)
	}
}

func TestAPeriodRefusesABareZero(t *testing.T) {
	for _, zero := range []string{"0", " 0 ", "+0", "-0", "00", "0.0"} {
		_, err := ParsePeriod(zero)
		assert.ErrorContains(t, err, "unclear: want 0s", zero)
	}
	atOnce, err := ParsePeriod("0s")
	assert.NoError(t, err)
	assert.Zero(t, atOnce)
}
