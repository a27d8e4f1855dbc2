package state

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
)

const storedKind = `{"namespace":"a","container":"proxy","image":"proxy:1","noShell":true,"listens":true,"finishes":true,"outlivedSeconds":600}` + "\n"

func TestVersion1OfTheKindsOpensWhole(t *testing.T) {
	want := sidecar.Kinds{{Namespace: "a", Container: "proxy", Image: "proxy:1"}: {NoShell: true, Listens: true, Finishes: true, OutlivedSeconds: 600}}
	assert.Equal(t, want, parseKinds("\r\n{half a line\r\n  "+strings.ReplaceAll(storedKind, "\n", "\r\n")).byKind())
	value, err := parseKinds(storedKind).encode()
	require.NoError(t, err)
	assert.Equal(t, storedKind, value)
}

func TestKindsOutlastAReplacedConfigMapButNotAPersonsEdit(t *testing.T) {
	k := kindList{added: parseKinds(storedKind)}
	assert.True(t, k.lackedBy(nil))
	written := map[string]string{SidecarsKey: storedKind}
	assert.True(t, k.read(written))
	assert.False(t, k.lackedBy(written))

	assert.False(t, k.read(nil))
	assert.True(t, k.lackedBy(nil))
	assert.Len(t, k.all(), 1)

	assert.True(t, k.read(map[string]string{SidecarsKey: ""}))
	assert.Empty(t, k.all())
}

func TestNoNamespaceCrowdsOutAnothersKinds(t *testing.T) {
	all := parseKinds(storedKind)
	long := strings.Repeat("x", 63)
	for i := range 2 * mostKinds {
		kind := sidecar.Kind{Namespace: long, Container: long, Image: fmt.Sprintf("%0*d", maxImageBytes, i)}
		all = all.with(kindLine{kind, all[0].Habits})
	}
	assert.Len(t, all, mostKinds)
	assert.Equal(t, "a", all[0].Namespace)
	value, err := all.encode()
	require.NoError(t, err)
	assert.Less(t, len(value), 256<<10)
}
