package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGarbageIsBoundedInBytesAsFarAsThePercentagesAllow(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 16: 200, 32: 100, 64: 50, 160: 20, 4096: 15} {
		assert.Equal(t, want, gcPercent(liveMiB<<20, serviceGarbage), "%d MiB", liveMiB)
	}
}
