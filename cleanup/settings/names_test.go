package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTwoAreShardsOnlyIfNoPodCanMatchBoth(t *testing.T) {
	for other, shares := range map[string]bool{
		"": true, "team=a": true, "team!=b": true, "tier=b": true, "team in (a,b)": true,
		"team=b": false, "team!=a": false, "!team": false, "tier=x,team in (b,c)": false,
	} {
		assert.Equal(t, shares, Settings{Selector: "team=a"}.SharesPods(Settings{Selector: other}), other)
		assert.Equal(t, shares, Settings{NamespaceSelector: other}.SharesPods(Settings{NamespaceSelector: "team=a"}), other)
	}
}
