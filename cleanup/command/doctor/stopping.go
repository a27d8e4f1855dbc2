package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/act"
	"github.com/podsweep/podsweep/executor"
)

const (
	kubeletStopCheck = "Kubelet stop"
	podWent          = "the pod was deleted during the check"
	pickAPod         = "run this again while a workflow runs, or name any running pod: podsweep doctor POD"
)

// The chart's admission policy refuses in these words.
const (
	foreignRefusal  = "podsweep may change or delete only pods that Argo made"
	excludedRefusal = "podsweep may not act in an excluded namespace"
	keptOut         = "podsweep's own admission policy keeps it from pod %s, which it does not serve, as intended: name a workflow pod for a full check"
)

func confined(err error) bool {
	return err != nil && (strings.Contains(err.Error(), foreignRefusal) || strings.Contains(err.Error(), excludedRefusal))
}

// cannotCheckStopping fails only for a pod that was named. Having no workflow at work is no fault.
func (d doctor) cannotCheckStopping(err error, named bool) {
	verdict := Skip
	if named {
		verdict = Fail
	}
	d.found(Finding{"Exec", verdict, err.Error(), pickAPod})
	d.found(Finding{kubeletStopCheck, verdict, err.Error(), pickAPod})
}

// checkStopping tries the first two steps of a stop on one pod, without effect.
func (d doctor) checkStopping(ctx context.Context, pod *corev1.Pod, mayPatch bool) {
	container := slices.MaxFunc(argo.ReadPod(pod, nil).Containers, byUseAsSample)
	if container.State == argo.Running {
		for _, finding := range d.checkExec(ctx, executor.Target{Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name, Node: pod.Spec.NodeName}) {
			d.found(finding)
		}
	} else {
		d.found(Finding{"Exec", Skip, "no container runs in pod " + kube.RefOf(pod).String(), pickAPod})
	}

	switch {
	case !d.scope.KubeletStop:
	case !mayPatch:
		d.found(Finding{kubeletStopCheck, Skip, "the account may not patch pods", "grant that, and run this again"})
	default:
		d.found(d.checkAdmission(ctx, pod, container.Name))
	}
}

// samplePod never picks a pod that is not Argo's: only a person may send an exec there.
func (d doctor) samplePod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	var picked types.UID
	if name == "" {
		pods, _, err := d.scope.Pods(d.client, namespace).List(ctx)
		if err != nil {
			return nil, err
		}
		pods = slices.DeleteFunc(pods, func(pod *argo.Pod) bool { return pod.Kind != argo.StepPod || pod.Terminating() })
		if len(pods) == 0 {
			return nil, errors.New("there is no workflow pod to try it on")
		}
		best := slices.MaxFunc(pods, func(a, b *argo.Pod) int {
			return cmp.Or(byUseAsSample(slices.MaxFunc(a.Containers, byUseAsSample), slices.MaxFunc(b.Containers, byUseAsSample)), a.Created.Compare(b.Created))
		})
		namespace, name, picked = best.Namespace, best.Name, best.UID
	}
	pods, _, err := kube.FindPods(ctx, d.client, namespace, []string{name}, func(pod *corev1.Pod) *corev1.Pod { return pod })
	if err != nil {
		return nil, err
	}
	if len(pods) == 0 {
		return nil, fmt.Errorf("namespace %s has no pod %s", namespace, name)
	}
	if picked != "" && pods[0].UID != picked {
		return nil, errors.New(podWent)
	}
	return pods[0], nil
}

// byUseAsSample prefers a container that runs, and then a sidecar, which is what podsweep mostly stops.
func byUseAsSample(a, b argo.Container) int {
	score := func(c argo.Container) int {
		switch {
		case c.State != argo.Running:
			return 0
		case c.Role != argo.Sidecar:
			return 1
		}
		return 2
	}
	return cmp.Compare(score(a), score(b))
}

func (d doctor) checkExec(ctx context.Context, target executor.Target) []Finding {
	protocols := []executor.Protocol{executor.SPDY, executor.WebSocket}
	findings := make([]Finding, len(protocols))
	var tries sync.WaitGroup
	for i, protocol := range protocols {
		tries.Go(func() { findings[i] = d.tryExec(ctx, target, protocol) })
	}
	tries.Wait()

	for i, protocol := range protocols {
		other := 1 - i
		if findings[i].Verdict == Fail && findings[other].Verdict == Pass && d.scope.Exec.Protocol != protocol {
			findings[i].Verdict = Warn
		}
		if findings[i].Verdict != Pass && findings[other].Verdict == Pass {
			findings[i].Remedy += fmt.Sprintf("; or set --exec-protocol=%s (Helm: config.execProtocol), which works", protocols[other])
		}
	}
	return findings
}

func (d doctor) tryExec(ctx context.Context, target executor.Target, protocol executor.Protocol) Finding {
	check := "Exec over " + string(protocol)
	exec, err := d.client.Executor(executor.Options{Timeout: d.scope.Exec.Timeout, Protocol: protocol})
	if err == nil {
		_, err = exec.Exec(ctx, target, []string{"true"})
	}
	reached := Finding{check, Pass, fmt.Sprintf("reached container %s of pod %s/%s", target.Container, target.Namespace, target.Pod), ""}
	var failure *executor.Error
	switch {
	case err == nil:
		return reached
	case !errors.As(err, &failure):
		return Finding{check, Fail, err.Error(), "check the kubeconfig's TLS and proxy settings"}
	case failure.Class == executor.Permanent && failure.Stage == executor.StageCommand:
		// Only the container runtime can say that an image has no such program.
		return reached
	case failure.Class == executor.Gone:
		return Finding{check, Skip, "the container ended during the check", pickAPod}
	case confined(err):
		return Finding{check, Pass, fmt.Sprintf(keptOut, target.Namespace+"/"+target.Pod), ""}
	case apierrors.IsForbidden(err):
		return Finding{check, Fail, err.Error(), "grant get and create on pods/exec, and exempt the account from admission policies on exec"}
	}
	return Finding{check, Fail, err.Error(), "make sure that each proxy in front of the API server allows this protocol upgrade, and check that the API server reaches the kubelet on node " + target.Node}
}

func (d doctor) checkAdmission(ctx context.Context, pod *corev1.Pod, container string) Finding {
	// Nothing is written, so a change to the pod need not spoil the check.
	pod.ResourceVersion = ""
	patch, err := act.AdmittedImagePatch(ctx, d.client, pod, container, argo.StopRecord{})
	// A dry run on a pod that has gone meets no admission. It ends with no error or, if there is a successor, with what looks like a refusal.
	live, readErr := d.client.GetPod(ctx, kube.RefOf(pod))
	err = cmp.Or(err, readErr)
	switch {
	case live == nil && readErr == nil:
		return Finding{kubeletStopCheck, Skip, podWent, pickAPod}
	case confined(err) && (argo.ReadPod(pod, nil).Kind == argo.Foreign || strings.Contains(err.Error(), excludedRefusal)):
		return Finding{kubeletStopCheck, Pass, fmt.Sprintf(keptOut, kube.RefOf(pod)), ""}
	case errors.Is(err, act.ErrRefused):
		return Finding{kubeletStopCheck, Fail, err.Error(),
			"exempt images that end in @stopped from that admission policy, on updates of pods, or give each sidecar a kill command that works and set --kubelet-stop=false (Helm: config.kubeletStop)"}
	case err != nil:
		return Finding{kubeletStopCheck, Fail, err.Error(), "check the admission webhooks on pods, and run this again"}
	}
	return Finding{kubeletStopCheck, Pass, fmt.Sprintf("admission allows the image %s in pod %s (dry run)", patch.Image, kube.RefOf(pod)), ""}
}
