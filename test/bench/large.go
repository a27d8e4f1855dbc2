//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/samples"
	"github.com/podsweep/podsweep/test/testenv"
)

const changeInterval = 100 * time.Millisecond

// largeWorkflow has 10,000 nodes, and 100 pods whose nodes never end, so that podsweep reads each version for them.
type largeWorkflow struct {
	*probes
	home     *testenv.Env
	workflow *wfv1.Workflow
	nodes    [2]string
}

// stopsBesideALargeWorkflow times stops in one namespace while, in another, the nodes keep changing.
func (b *bench) stopsBesideALargeWorkflow() {
	l := largeWorkflow{probes: b.newProbes(), home: b.env()}
	l.workflow = l.home.CreateSteps(testenv.StepOptions{Name: "large", Count: 100, Small: true}).Workflow
	for i := range l.nodes {
		l.nodes[i] = samples.Compressed(samples.FanOut(l.workflow.Name, 10_000+i))
	}
	l.changedInTheWatch()
	l.changedInTheAPIServer()
}

// changedInTheWatch has a proxy make up the events, since the API server cannot take ten such writes a second on two cores.
func (l largeWorkflow) changedInTheWatch() {
	events := make(chan []byte)
	proxy := l.home.NewProxy()
	proxy.On(func(r apiproxy.Request) bool {
		return apiproxy.Is("watch", "workflows")(r) && r.Namespace == l.home.Namespace
	}, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		for http.NewResponseController(w).Flush() == nil {
			select {
			case event := <-events:
				_, _ = w.Write(event)
			case <-r.Context().Done():
				return
			}
		}
	})
	var versions [2][]byte
	for i := range versions {
		workflow := l.workflow.DeepCopy()
		workflow.Status.CompressedNodes = l.nodes[i]
		text, err := json.Marshal(workflow)
		l.must(err)
		versions[i] = fmt.Appendf(nil, `{"type": "MODIFIED", "object": %s}`+"\n", text)
	}

	podsweep := l.startPodsweep(l.home, testenv.Options{Proxy: proxy})
	defer podsweep.Kill()
	const what = "Stop beside a large workflow"
	l.atMost(what+": median / idle", l.compare(what, l.byPodsweep, func(i int) { events <- versions[i%2] }), 2, "x")
}

// changedInTheAPIServer is mostly a measure of that server, which pays for the changes from the same cores.
func (l largeWorkflow) changedInTheAPIServer() {
	write := func(i int) {
		l.must(l.cluster.Argo.ArgoprojV1alpha1().RESTClient().Patch(types.MergePatchType).Namespace(l.home.Namespace).Resource("workflows").
			Name(l.workflow.Name).Body(fmt.Appendf(nil, `{"status": {"compressedNodes": %q}}`, l.nodes[i%2])).Do(l.Context()).Error())
	}
	note := func(who string, stop stopper) {
		what := "Beside real writes of it, " + who
		l.note(what+": median / idle", "%.2fx", l.compare(what, stop, write))
	}
	note("a bare exec", l.byBareExec(rest.CopyConfig(l.cluster.Config)))
	l.startPodsweep(l.home, testenv.Options{Direct: true})
	note("podsweep", l.byPodsweep)
}

// compare returns the median stop beside changes over that with none.
func (l largeWorkflow) compare(what string, stop stopper, change func(i int)) float64 {
	idle, changes := l.during(stop, stopInterval, sleep(l.window/2)), 0
	busy := l.during(stop, stopInterval, func() {
		ticks := time.Tick(changeInterval)
		for end := time.Now().Add(l.window); time.Now().Before(end); changes++ {
			<-ticks
			change(changes)
		}
	})
	l.note(what+": changes a second", "%.1f", float64(changes)/l.window.Seconds())
	l.latencies(what+": idle", idle)
	l.latencies(what, busy)
	return ratio(busy.median(), idle.median())
}
