package access

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

func TestEveryExecProtocolNeedsCreate(t *testing.T) {
	for protocol, want := range map[executor.Protocol][]string{
		executor.SPDY: {"create"}, executor.WebSocket: {"create", "get"}, executor.Auto: {"create", "get"},
	} {
		c := scope.Scope{Settings: settings.Default()}
		c.Exec.Protocol = protocol
		var verbs []string
		for _, p := range ToRun(c) {
			if p.Subresource == "exec" {
				verbs = append(verbs, p.Verb)
			}
		}
		assert.Equal(t, want, verbs, protocol)
	}
}
