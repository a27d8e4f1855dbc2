//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/podsweep/podsweep/test/testenv"
)

const (
	sidecar    = "proxy"
	stopRecord = "stop.podsweep/" + sidecar
	probeCount = 8
)

// probes are real workflow pods whose stop can be timed again and again. A new pod
// for each sample would cost a second of CPU, which is too much for a percentile.
type probes struct {
	*bench
	env  *testenv.Env
	pods []string
}

// stopper has TERM sent to a probe's sidecar, and returns when that fell due.
type stopper func(ctx context.Context, pod string) (due time.Time, err error)

func (b *bench) newProbes() *probes {
	p := &probes{bench: b, env: b.env()}
	argo := p.env.StartArgo(noCleanup)
	for range probeCount {
		p.pods = append(p.pods, p.env.Submit(b.testdata("probe.yaml")))
	}
	for _, name := range p.pods {
		p.env.AwaitPod(name, testenv.Terminated("main"), testenv.Terminated("wait"), testenv.Running(sidecar))
	}
	argo.Kill()
	return p
}

// startPodsweep starts a podsweep that serves the probes as well as e.
func (p *probes) startPodsweep(e *testenv.Env, options testenv.Options) *testenv.Process {
	options.Account = e.NewAccount(testenv.PodsweepRules())
	options.Account.Grant(p.env.Namespace, testenv.PodsweepRules())
	options.Args = append(options.Args, "--namespace", p.env.Namespace)
	podsweep := e.StartPodsweepWith(options)
	for _, name := range p.pods {
		p.env.AwaitPod(name, signalled)
	}
	return podsweep
}

func signalled(pod *corev1.Pod) bool { return metav1.HasAnnotation(pod.ObjectMeta, stopRecord) }

// byPodsweep removes podsweep's record of the last TERM, which makes the stop due anew.
func (p *probes) byPodsweep(ctx context.Context, name string) (due time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.env.Timeout)
	defer cancel()
	events, err := p.env.Pods.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	if err != nil {
		return due, err
	}
	defer events.Stop()
	// The watch opens with the pod as the server's cache has it, which may be from before the last record.
	await := func(want bool) error {
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && signalled(pod) == want {
				return nil
			}
		}
		return errors.Join(fmt.Errorf("the watch on probe %s ended", name), ctx.Err())
	}
	if err := await(true); err != nil {
		return due, err
	}
	var group errgroup.Group
	group.Go(func() error {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: null}}}`, stopRecord)
		_, err := p.env.Pods.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	err = await(false)
	due = time.Now()
	return due, errors.Join(err, group.Wait(), await(true))
}

// byBareExec is the limit: client-go's own exec, with no watch, no read and no queue before it.
func (p *probes) byBareExec(config *rest.Config) stopper {
	return func(ctx context.Context, name string) (time.Time, error) {
		due := time.Now()
		url := p.cluster.Kube.CoreV1().RESTClient().Post().Namespace(p.env.Namespace).Resource("pods").Name(name).SubResource("exec").
			VersionedParams(&corev1.PodExecOptions{Container: sidecar, Command: []string{"/bin/sh", "-c", "kill -15 1"}, Stdout: true}, scheme.ParameterCodec).URL()
		url.Host = strings.TrimPrefix(config.Host, "https://")
		exec, err := remotecommand.NewSPDYExecutor(config, "POST", url)
		if err != nil {
			return due, err
		}
		return due, exec.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: io.Discard})
	}
}

// during starts a stop at each interval until work returns, and gives each one's time from due to TERM.
func (p *probes) during(stop stopper, interval time.Duration, work func()) durations {
	type sample struct{ asked, due time.Time }
	samples := make([][]sample, len(p.pods))
	group, ctx := errgroup.WithContext(p.Context())
	pacing, end := context.WithCancel(ctx)
	defer end()
	began := time.Now()
	for i, name := range p.pods {
		group.Go(func() error {
			for turn := i; ; turn += len(p.pods) {
				// The very first stop is always made, so that there is a sample however soon work returns.
				if turn > 0 {
					select {
					case <-pacing.Done():
						return nil
					case <-time.After(time.Until(began.Add(time.Duration(turn) * interval))):
					}
				}
				asked := time.Now()
				due, err := stop(ctx, name)
				if err != nil {
					return err
				}
				samples[i] = append(samples[i], sample{asked, due})
			}
		})
	}
	work()
	end()
	p.must(group.Wait())

	var latencies durations
	for i, name := range p.pods {
		var terms []time.Time
		p.env.Await("a TERM for each stop of "+name, func() bool {
			terms = slices.DeleteFunc(p.terms(p.env, name), began.After)
			return len(terms) >= len(samples[i])
		})
		for _, s := range samples[i] {
			next, _ := slices.BinarySearchFunc(terms, s.asked, time.Time.Compare)
			if next == len(terms) {
				p.Fatalf("probe %s logged no TERM after %s", name, s.asked)
			}
			latencies = append(latencies, terms[next].Sub(s.due))
		}
	}
	return latencies
}

// terms are the times at which a pod's sidecar has logged TERM.
func (b *bench) terms(e *testenv.Env, pod string) (times []time.Time) {
	for line := range strings.Lines(e.Logs(pod, sidecar)) {
		if stamp, ok := strings.CutSuffix(line, " got TERM\n"); ok {
			nanoseconds, err := strconv.ParseInt(stamp, 10, 64)
			b.must(err)
			times = append(times, time.Unix(0, nanoseconds))
		}
	}
	return times
}

func sleep(d time.Duration) func() { return func() { time.Sleep(d) } }
