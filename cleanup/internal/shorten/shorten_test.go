package shorten

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTextOverTheLimitIsCutAndNeverInsideACharacter(t *testing.T) {
	assert.Equal(t, "12345678", To("12345678", 8))
	assert.Equal(t, "12345...", To("123456789", 8))
	assert.Equal(t, "éé...", To("ééééé", 8))
}
