package executor_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

func stockExecutor(tb testing.TB, config *rest.Config, protocol executor.Protocol) remotecommand.Executor {
	tb.Helper()
	query := url.Values{"command": command, "container": {target.Container}, "stdout": {"true"}, "stderr": {"true"}}
	location := config.Host + "/api/v1/namespaces/argo/pods/step/exec?" + query.Encode()
	stock, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, parseURL(tb, location))
	if protocol == executor.WebSocket {
		stock, err = remotecommand.NewWebSocketExecutorForProtocols(config, http.MethodGet, location, "v4.channel.k8s.io")
	}
	require.NoError(tb, err)
	return stock
}

func TestTheStockExecutorHangsOnTheSameServer(t *testing.T) {
	arrived, returned := make(chan struct{}), make(chan error, 1)
	// The subtest's end closes the server, which is all that frees the stock executor.
	t.Run("until the server goes", func(t *testing.T) {
		server := execserver.Start(t, &execserver.Handler{Fault: func(execserver.Exec) execserver.Fault {
			close(arrived)
			return execserver.NeverAnswer
		}})
		stock := stockExecutor(t, server.Config(), executor.SPDY)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			returned <- stock.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: io.Discard, Stderr: io.Discard})
		}()
		<-arrived
		cancel()
		assert.Never(t, func() bool { return len(returned) > 0 }, time.Second, 10*time.Millisecond)
		assert.Equal(t, 1, server.Open())
	})
	assert.Error(t, <-returned)
}

func TestTheStockExecutorTakesALostStatusForASuccess(t *testing.T) {
	_, config := faulty(execserver.CloseWithoutStatus)(t)
	options := remotecommand.StreamOptions{Stdout: io.Discard, Stderr: io.Discard}
	assert.NoError(t, stockExecutor(t, config, executor.SPDY).StreamWithContext(t.Context(), options))
}
