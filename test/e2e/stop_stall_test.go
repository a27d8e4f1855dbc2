//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/execserver"
	"github.com/podsweep/podsweep/test/testenv"
)

func TestStopFinishesWorkflowsBehindAFrozenArgo(t *testing.T) {
	e := parallel(t)
	controller := e.StartArgo()
	swallowed := controller.Proxy.On(apiproxy.Execs.Named("stalled"), apiproxy.Swallow)
	var stalled, healthy []string
	for i := range 8 {
		stalled = append(stalled, e.Submit(meshed, testenv.Named(fmt.Sprint("stalled-", i))))
	}
	e.Await("Argo's workers to be frozen", func() bool { return swallowed.Held() == cleanupWorkers })
	for i := range 6 {
		healthy = append(healthy, e.Submit(meshed, testenv.Named(fmt.Sprint("healthy-", i))))
	}
	for _, name := range healthy {
		e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	}
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: controller.Proxy})

	for _, name := range healthy {
		assert.Zero(t, argo.StopRecordOf(meshedSucceeds(t, e, name), "proxy").KubeletStop, name)
	}
	for _, name := range stalled {
		record := argo.StopRecordOf(meshedSucceeds(t, e, name), "proxy")
		assert.NotZero(t, record.KubeletStop, name)
		assert.Regexp(t, `upgrade`, record.Undeliverable, name)
	}
	e.Await("podsweep to have let go of its sockets, and Argo not", func() bool { return swallowed.Held() == cleanupWorkers })
	assert.GreaterOrEqual(t, podsweep.Metric("podsweep_exec_failures_total", "stage=upgrade"), float64(len(stalled)))
	podsweep.AwaitOutput(`"pod":"stalled-0"`, `"stage":"upgrade"`, `"protocol":"`, `"node":"`+cluster.Node)
}

func TestStopWaitsOnceForAStalledPath(t *testing.T) {
	const stalledPaths, brief = "podsweep_exec_path_stalled", "used a shorter timeout"
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	names := []string{"stalled-first", "stalled-later", "healthy"}
	for _, name := range names {
		e.Submit(meshed, testenv.Named(name), withAnnotation("podsweep/let-finish", "proxy"))
	}
	for _, name := range names {
		e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	}
	// The brief wait is then long enough for a healthy exec on a busy node.
	podsweep := e.StartPodsweep("--exec-timeout=40s")
	podsweep.Proxy.On(apiproxy.Execs.Named("stalled"), apiproxy.Swallow)
	stop := func(name string) argo.StopRecord {
		e.Kubectl("annotate", "pod", name, "podsweep/let-finish-")
		record := argo.StopRecordOf(meshedSucceeds(t, e, name), "proxy")
		assert.Contains(t, e.Logs(name, "proxy"), "got TERM", name)
		assert.Len(t, podsweep.Proxy.Requests(apiproxy.Execs.Named(name).Over(apiproxy.SPDY)), 1, name)
		return record
	}

	record := stop("stalled-first")
	assert.NotZero(t, record.KubeletStop)
	assert.NotContains(t, record.Undeliverable, brief)
	assert.EqualValues(t, 1, podsweep.Metric(stalledPaths, "node="+cluster.Node))

	record = stop("stalled-later")
	assert.NotZero(t, record.KubeletStop)
	assert.Contains(t, record.Undeliverable, brief)

	assert.Zero(t, stop("healthy").KubeletStop)
	assert.Zero(t, podsweep.Metric(stalledPaths))
}

func TestStopKeepsTryingExecWhereTheKubeletCannotSignal(t *testing.T) {
	for name, args := range map[string][]string{"refused": nil, "turned-off": {"--kubelet-stop=false"}} {
		t.Run(name, func(t *testing.T) {
			e := parallel(t)
			refuseImagePatches(e, "images are fixed")
			e.StartArgo(noArgoCleanup)
			e.AwaitPod(e.Submit(meshed, testenv.Named(name)), testenv.Terminated(testenv.Uploader()))
			proxy := e.NewProxy()
			var execs atomic.Int32
			proxy.On(func(r apiproxy.Request) bool { return apiproxy.Execs(r) && execs.Add(1) <= 2 }, apiproxy.Swallow)
			e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: append(args, "--exec-protocol=spdy", "--exec-timeout=6s")})

			record := argo.StopRecordOf(meshedSucceeds(t, e, name), "proxy")
			assert.Zero(t, record.KubeletStop)
			assert.Len(t, proxy.Requests(apiproxy.Execs), 3)
		})
	}
}

func TestStopGetsPastBrokenProxies(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	podsweep := e.StartPodsweep()
	podsweep.Proxy.On(apiproxy.Execs.Named("no-spdy").Over(apiproxy.SPDY), apiproxy.Refuse(http.StatusBadRequest))
	podsweep.Proxy.On(apiproxy.Execs.Named("no-websocket").Over(apiproxy.WebSocket), apiproxy.Refuse(http.StatusBadRequest))
	dropping := http.NewServeMux()
	dropping.Handle(execserver.Pattern, &execserver.Handler{Fault: execserver.Always(execserver.CloseWithoutStatus)})
	var dropped atomic.Bool
	podsweep.Proxy.On(apiproxy.Execs.Named("dropped"), func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.URL.Query().Get("container") == "proxy" && dropped.CompareAndSwap(false, true) {
			forward = dropping
		}
		forward.ServeHTTP(w, r)
	})

	names := []string{"no-spdy", "no-websocket", "dropped"}
	for _, name := range names {
		e.Submit(meshed, testenv.Named(name))
	}
	for _, name := range names {
		pod := meshedSucceeds(t, e, name)
		assert.Zero(t, argo.StopRecordOf(pod, "proxy").KubeletStop, name)
		assert.Contains(t, e.Logs(name, "proxy"), "got TERM", name)
	}
	execs := stopExecs(podsweep, "no-spdy", "proxy")
	require.GreaterOrEqual(t, len(execs), 2)
	assert.Equal(t, []string{apiproxy.SPDY, apiproxy.WebSocket}, []string{execs[0].Protocol, execs[1].Protocol})
	assert.GreaterOrEqual(t, len(stopExecs(podsweep, "dropped", "proxy")), 2, "a connection lost with no status is no delivery")
	podsweep.AwaitOutput(`"pod":"dropped"`, `"class":"OutcomeUnknown"`)
}

func TestStopRetriesWithGrowingGapsAndEndsOnSIGTERM(t *testing.T) {
	e := parallel(t)
	e.StartArgo(noArgoCleanup)
	// On a busy node wait may be slow enough to get a TERM of its own, which would be counted here.
	name := e.Submit(meshed, withAnnotation(killCmd+"proxy", `["kill", "1"]`))
	e.AwaitPod(name, testenv.Terminated(testenv.Uploader()))
	proxy := e.NewProxy()
	swallowed := proxy.On(apiproxy.Execs, apiproxy.Swallow)
	podsweep := e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: []string{"--exec-timeout=10m"}})
	e.Await("the exec to stall", func() bool { return swallowed.Held() == 1 })

	// The exec would stall for minutes, so an exit within the wait cannot be its timeout.
	podsweep.Signal(syscall.SIGTERM)
	assert.Zero(t, podsweep.AwaitExit())
	assert.NotContains(t, podsweep.Output(), "did not end in time")
	assert.Zero(t, argo.StopRecordOf(e.Pod(name), "proxy"), "a shutdown says nothing about the exec")

	const timeout = time.Second
	proxy = e.NewProxy()
	proxy.On(apiproxy.Execs, apiproxy.Swallow)
	podsweep = e.StartPodsweepWith(testenv.Options{Proxy: proxy, Args: []string{"--exec-timeout", timeout.String(), "--exec-protocol=spdy"}})
	meshedSucceeds(t, e, name)
	// Each attempt begins with the read that checks the UID.
	reads := proxy.Requests(apiproxy.Is("get", "pods").Named(name))
	require.GreaterOrEqual(t, len(reads), 3)
	assert.GreaterOrEqual(t, reads[1].Time.Sub(reads[0].Time), timeout+375*time.Millisecond)
	assert.GreaterOrEqual(t, reads[2].Time.Sub(reads[1].Time), timeout+750*time.Millisecond)
	assert.EqualValues(t, 3, podsweep.Metric("podsweep_exec_failures_total"))
}
