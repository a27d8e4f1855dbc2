package state

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheUnpatchableWorkflowsOutlastAReplacedConfigMapAndStayBounded(t *testing.T) {
	u := unpatchable{added: []string{"c"}}
	edited := map[string]string{UnpatchableKey: " a\r\nb\n\n"}
	u.read(edited)
	value, lacking := u.toWrite(edited)
	assert.Equal(t, "a\nb\nc", value)
	assert.True(t, lacking)

	written := map[string]string{UnpatchableKey: "b\nc"}
	u.read(written)
	_, lacking = u.toWrite(written)
	assert.False(t, lacking, "a person took one out")

	u.read(nil)
	value, lacking = u.toWrite(nil)
	assert.Equal(t, "b\nc", value)
	assert.True(t, lacking)

	for i := range mostUnpatchable {
		u.added = append(u.added, fmt.Sprint(i))
	}
	assert.Equal(t, u.added, u.all())
}
