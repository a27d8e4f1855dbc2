//go:build unix

package executor_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

const serverVariable = "PODSWEEP_BENCHMARK_SERVER"

type endpoint struct {
	Host   string
	CAData []byte
}

// BenchmarkClientCPU reports this package's CPU time for a healthy exec over
// TLS as a multiple of client-go's. The server is this same benchmark in a
// child process, so that its work is not counted.
func BenchmarkClientCPU(b *testing.B) {
	if os.Getenv(serverVariable) != "" {
		config := execserver.Start(b, &execserver.Handler{Run: func(execserver.Exec, io.Writer, io.Writer) error {
			time.Sleep(2 * time.Millisecond) // A real process takes a moment too.
			return nil
		}}).Config()
		require.NoError(b, json.NewEncoder(os.Stdout).Encode(endpoint{config.Host, config.CAData}))
		_, _ = io.Copy(io.Discard, os.Stdin) // Until the parent is done, or dead.
		return
	}
	config := startServerProcess(b)
	for _, protocol := range []executor.Protocol{executor.SPDY, executor.WebSocket} {
		b.Run(string(protocol), func(b *testing.B) {
			e := newExecutor(b, config, protocol, patient)
			var ours, stock time.Duration
			// Batches take turns, so that a change in the machine's load falls on both.
			for b.Loop() {
				ours += batchCPU(b, func() error {
					_, err := e.Exec(b.Context(), target, command)
					return err
				})
				stock += batchCPU(b, func() error {
					// A stock executor serves one call.
					options := remotecommand.StreamOptions{Stdout: &bytes.Buffer{}, Stderr: &bytes.Buffer{}}
					err := stockExecutor(b, config, protocol).StreamWithContext(b.Context(), options)
					if err != nil && err.Error() == "closed all streams" {
						// The stock WebSocket client can lose a race with a quick command. That only saves it work.
						return nil
					}
					return err
				})
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(ours)/float64(stock), "x-stock-cpu")
		})
	}
}

func batchCPU(b *testing.B, call func() error) time.Duration {
	b.Helper()
	before := processCPU(b)
	for range 50 {
		require.NoError(b, call())
	}
	runtime.GC() // Each side pays for its own garbage.
	return processCPU(b) - before
}

func processCPU(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func startServerProcess(b *testing.B) *rest.Config {
	b.Helper()
	self, err := os.Executable()
	require.NoError(b, err)
	child := exec.CommandContext(b.Context(), self, "-test.run=^$", "-test.bench=^BenchmarkClientCPU$", "-test.benchtime=1x")
	child.Env = append(os.Environ(), serverVariable+"=1")
	_, err = child.StdinPipe()
	require.NoError(b, err)
	stdout, err := child.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, child.Start())
	b.Cleanup(func() { _ = child.Wait() }) // The context has killed it by then.

	var server endpoint
	for lines := bufio.NewScanner(stdout); json.Unmarshal(lines.Bytes(), &server) != nil; {
		require.True(b, lines.Scan(), "the server process ended early")
	}
	return &rest.Config{Host: server.Host, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: server.CAData}}
}
