// Command demo shows, on a real cluster, workflows stuck on stock Argo and then podsweep finishing them.
// make demo builds and starts it, through test/demo/launch.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	// As many as Argo has cleanup workers.
	stalledWorkflows = 4
	healthyWorkflows = 4
	watchStockFor    = 10 * time.Second
)

func main() {
	svg := flag.String("picture", "", "also draw the run in this SVG `file`")
	flag.Parse()
	cluster.MainDemo(func(c *cluster.Cluster) int {
		return testenv.Standalone("demo", func(t testenv.T) {
			d := &demo{env: testenv.New(t, c), screen: newScreen(os.Stdout)}
			proxy := d.freezeArgo()
			before := newPanel("Argo alone, after four exec calls hang", fmt.Sprintf("%s after the last step did its work", watchStockFor), d.rows)
			took := d.rescue(proxy)
			after := newPanel("The same cluster, with podsweep", fmt.Sprintf("%s after podsweep started", took), d.rows)
			if *svg == "" {
				return
			}
			if err := draw(*svg, before, after); err != nil {
				t.Fatalf("%v", err)
			}
		})
	})
}

type demo struct {
	env       *testenv.Env
	screen    *screen
	workflows []string
	// rows are as they were last shown.
	rows []row
}

func (d *demo) freezeArgo() *apiproxy.Proxy {
	e := d.env
	d.screen.say("1. Stock Argo runs %d workflows. The exec calls that should stop their sidecars hang in a proxy.", stalledWorkflows)
	argo := e.StartArgo()
	swallowed := argo.Proxy.On(apiproxy.Execs.Named("stalled"), apiproxy.Swallow)
	d.submit("stalled", stalledWorkflows)
	e.Await("the execs to hold every cleanup worker", func() bool { return d.all(row.workDone) && swallowed.Held() == stalledWorkflows })

	d.screen.say("2. Those calls now hold all of Argo's cleanup workers. %d healthy workflows follow.", healthyWorkflows)
	d.submit("healthy", healthyWorkflows)
	e.Await("the steps to do their work", func() bool { return d.all(row.workDone) })
	e.Consistently("stock Argo leaves every workflow Running", watchStockFor, func() bool { return d.all(row.running) })
	d.screen.say("   %s after the last step did its work, all %d workflows are still Running.", watchStockFor, len(d.workflows))
	return argo.Proxy
}

func (d *demo) rescue(proxy *apiproxy.Proxy) (took time.Duration) {
	d.screen.say("3. podsweep starts with its default settings, behind the same proxy. Argo stays frozen.")
	d.screen.say("   Argo may have sent TERM already, so podsweep lets the grace period end first.")
	began := time.Now()
	d.env.StartPodsweepWith(testenv.Options{Proxy: proxy})
	d.env.Await("every workflow to succeed with its output", func() bool { return d.all(row.succeeded) })
	took = time.Since(began).Round(time.Second)
	d.screen.say("All %d workflows succeeded with their outputs, %s after podsweep started.", len(d.workflows), took)
	return took
}

func (d *demo) submit(kind string, count int) {
	file := filepath.Join(d.env.Cluster.Programs.Checkout, "test/demo/workflow.yaml")
	for i := range count {
		d.workflows = append(d.workflows, d.env.Submit(file, testenv.Named(fmt.Sprintf("%s-%d", kind, i+1))))
	}
}

// all shows the workflows, and says whether each meets the condition.
func (d *demo) all(condition func(row) bool) bool {
	d.rows = nil
	for _, name := range d.workflows {
		d.rows = append(d.rows, observe(d.env.Workflow(name), d.env.Pod(name)))
	}
	d.screen.show(d.rows)
	return !slices.ContainsFunc(d.rows, func(r row) bool { return !condition(r) })
}

func (r row) workDone() bool  { return r.step == "exited 0" }
func (r row) running() bool   { return r.phase == wfv1.WorkflowRunning }
func (r row) succeeded() bool { return r.phase == wfv1.WorkflowSucceeded && r.output == "42" }
