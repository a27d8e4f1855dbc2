package event

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestAnEventCarriesItsCauseAsData(t *testing.T) {
	event := Warning{Message: "Stuck. Cause: a Cause: b", Cause: "a Cause: b"}.Event()
	assert.Equal(t, "a Cause: b", CauseOf(event))
	assert.Equal(t, "Stuck.", CauseOf(&corev1.Event{Message: "Stuck."}))

	event = Warning{Message: strings.Repeat("\n", maxMessageBytes), Cause: strings.Repeat("\n", maxMessageBytes)}.Event()
	for _, shown := range []string{event.Message, CauseOf(event)} {
		assert.Len(t, shown, maxMessageBytes)
		assert.NotContains(t, shown, "\n")
	}
}
