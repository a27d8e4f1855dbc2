package pause

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/state"
)

const leavingInterval = 500 * time.Millisecond

// settled returns the install once its controller is the one that is to stay. It waits for one that is on its way out, and refuses a rollout.
func settled(ctx context.Context, client *kube.Client, install state.Install) (state.Install, error) {
	firstBeat, began := install.Controller.Beat, time.Now()
	var refusal error
	err := wait.PollUntilContextCancel(ctx, leavingInterval, true, func(ctx context.Context) (done bool, _ error) {
		now, err := state.Read(ctx, client, install.Name)
		if err != nil {
			return false, err
		}
		install = state.AfterHandover(ctx, client, now)
		pod, rolling, err := podOf(ctx, client, install)
		// A pod on the host's network goes by another name, and shows by its next beat that it is there.
		gone := pod == nil && err == nil && install.Controller.Pod != "" && install.Controller.Beat.Equal(firstBeat)
		switch {
		case !install.Acts() && !install.Controller.Ended && time.Since(began) < state.Handover:
			// The last leader may have gone without a word.
			return false, nil
		case !install.Acts():
			refusal = fmt.Errorf("%s So it cannot show what it would do: start it first", install.Standing().Message)
		case rolling != "":
			refusal = fmt.Errorf("a rollout of Deployment %s is under way, and its old pod would act on the old settings: wait for it to end", rolling)
		case gone || (pod != nil && pod.DeletionTimestamp != nil):
			return false, nil
		case install.Outdated():
			refusal = fmt.Errorf("a rollout of %s is under way, and its old pod would act on the old settings: wait for it to end", install.Name)
		case err != nil && (install.Controller.Revision == "" || !apierrors.IsForbidden(err)):
			// The chart's revision takes no right to check.
			refusal = fmt.Errorf("tell whether a rollout is under way: %w", err)
		}
		return true, nil
	})
	if wait.Interrupted(err) {
		return install, fmt.Errorf("no controller that is to stay has taken over %s yet", install.Name)
	} else if err != nil {
		return install, err
	}
	return install, refusal
}

// podOf returns the controller's pod, and the name of its Deployment if that is being rolled out.
func podOf(ctx context.Context, client *kube.Client, install state.Install) (pod *corev1.Pod, rolling string, _ error) {
	namespace, name, inPod := strings.Cut(install.Controller.Pod, "/")
	if !inPod {
		return nil, "", nil
	}
	found, _, err := kube.Pods(client, kube.Named(namespace, name), func(pod *corev1.Pod) *corev1.Pod { return pod }).List(ctx)
	if len(found) == 0 {
		return nil, "", err
	}
	deployment, err := client.DeploymentOf(ctx, found[0])
	if deployment != nil && rollsOut(deployment) {
		rolling = namespace + "/" + deployment.Name
	}
	return found[0], rolling, err
}

// rollsOut is true while there is a pod of an earlier template, or is about to be. One that is missing or not ready harms nothing.
func rollsOut(d *appsv1.Deployment) bool {
	return ptr.Deref(d.Spec.Replicas, 1) > 0 && (d.Status.ObservedGeneration < d.Generation || d.Status.UpdatedReplicas < d.Status.Replicas)
}
