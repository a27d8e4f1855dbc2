package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

// check fails on what only a person can fix, and waits for an API server that is only out of reach.
func (a *Agent) check(ctx context.Context) error {
	// A runtime may be restarting, but a wrong endpoint should not keep a person waiting.
	const versionRetries = 2
	version, err := backoff.RetryWithData(func() (*cri.VersionResponse, error) {
		return a.runtime.service.Version(ctx, &cri.VersionRequest{})
	}, backoff.WithContext(backoff.WithMaxRetries(pool.NewBackOff(), versionRetries), ctx))
	if err != nil {
		return fmt.Errorf("no container runtime answers CRI v1 at %s (%s): set --runtime-endpoint to the socket that the kubelet uses, and run as root",
			a.config.RuntimeEndpoint, status.Convert(err).Message())
	}
	a.log.WithField("runtime", version.RuntimeName+" "+version.RuntimeVersion).WithField("selector", a.scope.selector.String()).Info("Connected to the container runtime")

	if err := a.checkPermissions(ctx); err != nil {
		return err
	}
	return backoff.RetryNotify(func() error {
		return a.client.StopAtSignIn(a.checkIdentity(ctx))
	}, backoff.WithContext(pool.NewBackOff(), ctx), func(err error, delay time.Duration) {
		a.log.WithError(err).WithField("retryIn", delay.Round(time.Millisecond).String()).Warn("Cannot start yet")
	})
}

func (a *Agent) checkPermissions(ctx context.Context) error {
	checker := access.Checker{Client: a.client, Log: a.log, Patient: true}
	var questions []access.Question
	for _, namespace := range slices.Sorted(maps.Keys(a.caches)) {
		questions = append(questions, access.ProbeWatch(access.Pods(namespace), a.pods(namespace)), checker.ProbeGetPod(namespace))
		if !a.config.DryRun {
			questions = append(questions, checker.Review(access.Events(namespace).To("create")...)...)
		}
	}
	return checker.Require(ctx, "grant that to the account, or narrow --namespace", questions)
}

// checkIdentity looks for one pod that both the runtime and the named node have, and failing that for a sign
// that they do not belong together. To another cluster's API server, every pod of this runtime is gone.
func (a *Agent) checkIdentity(ctx context.Context) error {
	// Pods come first, so that one that is listed as running has its sandbox in the later list.
	listed, running := map[types.UID]bool{}, false
	for namespace := range a.caches {
		pods, _, err := a.pods(namespace).List(ctx)
		if err != nil {
			return err
		}
		for _, p := range pods {
			listed[p.uid] = true
			running = running || p.running && !p.mirror && p.deadline.IsZero()
		}
	}
	boxes, err := a.runtime.sandboxes(ctx, "")
	if err != nil {
		return err
	}
	boxes = slices.DeleteFunc(boxes, func(box sandbox) bool { return !box.fromAPI || !a.scope.hasNamespace(box.ref.Namespace) })
	if slices.ContainsFunc(boxes, func(box sandbox) bool { return listed[box.ref.UID] }) {
		return nil
	}

	orphanedNamespaces := map[string]bool{}
	for _, box := range boxes {
		object, err := a.client.GetPod(ctx, box.ref)
		if err != nil {
			return err
		}
		if object != nil {
			return backoff.Permanent(a.checkNodeOf(object))
		}
		if len(box.running) > 0 {
			orphanedNamespaces[box.ref.Namespace] = true
		}
	}
	// Forcing can empty a namespace, but hardly a whole node, with its system pods.
	if running || len(a.scope.namespaces) == 0 && len(orphanedNamespaces) > 1 {
		return backoff.Permanent(fmt.Errorf("the runtime at %s and node %s of %s have no pod in common: check --runtime-endpoint, --node-name and the kubeconfig",
			a.config.RuntimeEndpoint, a.config.NodeName, a.client.Host()))
	}
	// The agent's own account may not read nodes. That of a person with the wrong kubeconfig usually may.
	node, err := a.client.GetNode(ctx, a.config.NodeName)
	switch {
	case apierrors.IsForbidden(err):
		return nil
	case err == nil && node == nil:
		return backoff.Permanent(fmt.Errorf("%s has no node %s: check --node-name and the kubeconfig", a.client.Host(), a.config.NodeName))
	}
	return err
}

// checkNodeOf takes a pod that the runtime has a sandbox for.
func (a *Agent) checkNodeOf(object *corev1.Pod) error {
	if object.Spec.NodeName == a.config.NodeName {
		return nil
	}
	return fmt.Errorf("--node-name is %s, but the runtime at %s runs pod %s/%s of node %s: pass that name",
		a.config.NodeName, a.config.RuntimeEndpoint, object.Namespace, object.Name, object.Spec.NodeName)
}
