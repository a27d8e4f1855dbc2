package text

import (
	"testing"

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
