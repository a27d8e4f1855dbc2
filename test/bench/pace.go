//go:build e2e

package main

import (
	"fmt"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	politeSidecar  = `{name: ` + sidecar + `, image: "` + cluster.BusyboxImage + `", command: [/sidecar]}`
	noShellSidecar = `{name: ` + sidecar + `, image: "` + cluster.SidecarImage + `", ports: [{containerPort: 9000}]}`
	// stagger keeps stock Argo's pods from starting in the same seconds as the others, on a machine with few cores.
	stagger = 5 * time.Second
)

// paced is a namespace whose Argo is at its defaults, its requeue time too.
type paced struct {
	*bench
	env *testenv.Env
	// proxy carries the execs of Argo, and of podsweep if there is one.
	proxy *apiproxy.Proxy
}

func (b *bench) paced(withPodsweep bool) paced {
	e := b.env()
	p := paced{b, e, e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{Env: []string{testenv.RealPace}}}).Proxy}
	if withPodsweep {
		e.StartPodsweepWith(testenv.Options{Proxy: p.proxy})
	}
	return p
}

func (p paced) submit(injected string, changes ...func(*wfv1.Workflow)) string {
	return p.env.Submit(p.testdata("five-steps.yaml"), append(changes, func(w *wfv1.Workflow) {
		if injected != "" {
			w.Spec.PodMetadata.Annotations = map[string]string{cluster.InjectAnnotation: injected}
		}
	})...)
}

func (p paced) took(workflow string) time.Duration {
	return p.env.AwaitPhase(workflow, wfv1.WorkflowSucceeded).Status.GetDuration()
}

func oneStep(w *wfv1.Workflow) { w.Spec.Entrypoint = "work" }

// sidecarCost times five short steps in a row with an injected sidecar, over the same with none.
func (b *bench) sidecarCost() {
	ours, stock := b.paced(true), b.paced(false)
	both := func(injected string) (withPodsweep, alone time.Duration) {
		first := ours.submit(injected)
		time.Sleep(stagger)
		second := stock.submit(injected)
		return ours.took(first), stock.took(second)
	}
	base, stockBase := both("")
	b.note("Five steps with no sidecar", "%s, and %s under stock Argo", brief(base), brief(stockBase))
	polite, stockPolite := both(politeSidecar)
	b.atMost("Five steps, a sidecar that exits on TERM: podsweep", ratio(polite, base), 1.1, "x")
	b.note("Five steps, a sidecar that exits on TERM: stock Argo", "%.2fx", ratio(stockPolite, stockBase))

	stalledStock := b.paced(false)
	stalledStock.proxy.On(apiproxy.Execs, apiproxy.Swallow)
	hung, stalled := stock.submit(noShellSidecar), stalledStock.submit(politeSidecar)

	first := ours.submit(noShellSidecar, oneStep)
	ours.env.Outlive(first, sidecar, 10*time.Minute)
	ours.took(first)
	b.atMost("Five steps, a sidecar with no shell of a kind that was met: podsweep", ratio(ours.took(ours.submit(noShellSidecar)), base), 1.2, "x")

	ours.proxy.On(apiproxy.Execs, apiproxy.Swallow)
	ours.took(ours.submit(politeSidecar, oneStep))
	b.atMost("Five steps, execs that are known to stall: podsweep", ratio(ours.took(ours.submit(politeSidecar)), base), 1.5, "x")

	b.note("Five steps, a sidecar with no shell: stock Argo", "%s", stock.progress(hung))
	b.note("Five steps, execs that stall: stock Argo", "%s", stalledStock.progress(stalled))
}

func (p paced) progress(workflow string) string {
	status := p.env.Workflow(workflow).Status
	return fmt.Sprintf("%s with %d steps done after %s", status.Phase, status.Progress.N(), brief(time.Since(status.StartedAt.Time)))
}
