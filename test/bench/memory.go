//go:build e2e

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/test/testenv"
)

// footprint is what it costs podsweep to serve a number of pods.
type footprint struct {
	pods    int
	peakMiB float64
	ready   time.Duration
}

// footprint runs podsweep at its defaults on the whole cluster, with every pod due to be labelled and so in its queue.
func (b *bench) footprint(batches ...*batch) footprint {
	var f footprint
	for _, s := range batches {
		f.pods += len(s.pods)
	}
	e := batches[0].env
	listed := b.bareList(f.pods)

	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, testenv.PodsweepRules())
	address := b.cluster.Address("127.0.0.1")
	began := time.Now()
	podsweep := e.SpawnPodsweep(testenv.Options{Account: account, Direct: true, Args: []string{"run", "--argo-namespace", e.Namespace, "--listen", address}})
	b.awaitReady(e, podsweep, address)
	f.ready = time.Since(began)
	// The peak comes with the garbage on top of a full cache and queue, and each large workflow that changes makes some.
	for _, s := range batches {
		s.patchWorkflows(largeEvery, fmt.Sprintf(`{"metadata": {"annotations": {"podsweep.test/pods": "%d"}}}`, f.pods))
	}
	time.Sleep(time.Until(began.Add(f.ready + b.watch/3)))
	if cached := podsweep.Metric("podsweep_pods"); cached != float64(f.pods) {
		b.Fatalf("podsweep holds %.0f pods, not %d", cached, f.pods)
	}
	f.peakMiB = b.peakMiB(podsweep)
	podsweep.Kill()
	for _, s := range batches {
		s.unlabel()
	}

	what := fmt.Sprintf("At %d pods: ", f.pods)
	b.note(what+"podsweep", "peak %.0f MiB, ready in %s", f.peakMiB, brief(f.ready))
	b.note(what+"a bare list of the pods", "%s", brief(listed))
	b.stockFootprint(e, what)
	return f
}

func (b *bench) awaitReady(e *testenv.Env, podsweep *testenv.Process, address string) {
	podsweep.Address = address
	e.Await("podsweep to be ready", func() bool {
		// Await's own pauses are too long for this clock.
		for range 500 {
			if status, _ := podsweep.Get("/readyz"); status == http.StatusOK {
				return true
			}
			if podsweep.Exited() {
				b.Fatalf("podsweep has exited with %d", podsweep.ExitCode())
			}
			time.Sleep(10 * time.Millisecond)
		}
		return false
	})
}

// limitMemory moves a process that has just started to a cgroup of its own, which goes with the cluster's.
func (b *bench) limitMemory(process *testenv.Process, mib int) {
	parent, limit := "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
	if _, err := os.Stat(parent); err != nil {
		parent, limit = "/sys/fs/cgroup", "memory.max"
	}
	cgroup, err := os.MkdirTemp(parent, "podsweep-")
	b.must(err)
	b.must(os.WriteFile(filepath.Join(cgroup, limit), fmt.Append(nil, mib<<20), 0o644))
	b.must(os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), fmt.Append(nil, process.PID()), 0o644))
}

// bareList first waits for the pods of earlier parts to go.
func (b *bench) bareList(want int) time.Duration { return b.bareListOf(argo.WorkflowLabel, want) }

func (b *bench) bareListOf(selector string, want int) (took time.Duration) {
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return b.cluster.Kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, options)
	})
	b.env().Await(fmt.Sprintf("the cluster to have %d pods", want), func() bool {
		began, count := time.Now(), 0
		b.must(pods.EachListItem(b.Context(), metav1.ListOptions{LabelSelector: selector}, func(runtime.Object) error {
			count++
			return nil
		}))
		took = time.Since(began)
		return count == want
	})
	return took
}

// stockFootprint is of Argo's caches alone: with workers it would run the workflows. No tuning flag changes it.
func (b *bench) stockFootprint(e *testenv.Env, what string) {
	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, append(e.ArgoRules(), testenv.Allow("namespaces", "get", "list", "watch")))
	controller := e.StartArgoWith(testenv.ArgoOptions{Options: testenv.Options{
		Account: account, Direct: true, Args: []string{"--namespaced=false", "--workflow-workers=0", noCleanup},
	}})
	// The first event comes once the list is whole. The rest would take minutes, as each decodes the pod's workflow.
	controller.AwaitOutput("add pod event")
	b.note(what+"stock Argo's caches", "peak %.0f MiB", b.peakMiB(controller))
	controller.Kill()
}

func (b *bench) peakMiB(process *testenv.Process) float64 {
	peak, err := peakOf(process.PID())
	b.must(err)
	return peak
}

func peakOf(pid int) (mib float64, _ error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(peak, &kib)
	return kib / 1024, err
}

func (b *bench) judgeMemory(few, many footprint) {
	b.judge(fmt.Sprintf("Peak RSS at %d pods", many.pods), fmt.Sprintf("%.0f MiB", many.peakMiB), "< 200 MiB", many.peakMiB < 200)
	growth := float64(many.pods) / float64(few.pods)
	b.atMost("Growth of peak RSS with the pods", many.peakMiB/few.peakMiB, growth, "x")
	b.atMost("Growth of time to ready with the pods", ratio(many.ready, few.ready), growth, "x")
}
