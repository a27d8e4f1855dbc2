package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/pool"
)

// question asks the API server about one thing, and returns the permissions that it shows to be missing.
type question func(context.Context) ([]permission, error)

// Check tries once whether the cluster has Argo's CRD and grants what the Config
// needs. Its error names the cause and the remedy.
func (c *Controller) Check(ctx context.Context) error {
	return c.check(ctx, c.config.permissions(), &backoff.StopBackOff{})
}

// Await is Check, but waits for as long as the API server is only out of reach or overloaded.
// lease is the one that Lead will be given, or nil.
func (c *Controller) Await(ctx context.Context, lease *Lease) error {
	needed := c.config.permissions()
	if lease != nil {
		needed = append(needed, c.leasePermissions(*lease)...)
	}
	return c.check(ctx, needed, pool.NewBackOff())
}

func (c *Controller) check(ctx context.Context, needed []permission, delays backoff.BackOff) error {
	var reviews, probes []question
	// A review is a POST, and a controller that only observes sends none.
	if c.config.writes() {
		for _, p := range needed {
			reviews = append(reviews, c.review(p))
		}
	}
	for _, namespace := range c.config.scopes() {
		probes = append(probes, c.probePods(namespace), c.probeWorkflows(namespace))
	}

	for _, questions := range [][]question{reviews, probes} {
		var missing []string
		for _, q := range questions {
			denied, err := c.ask(ctx, q, delays)
			if err != nil {
				return err
			}
			for _, p := range denied {
				missing = append(missing, p.String())
			}
		}
		if len(missing) > 0 {
			remedy := "grant that to the account"
			if len(c.config.Namespaces) == 0 {
				remedy += ", or name the namespaces that it may serve with --namespace"
			}
			return fmt.Errorf("missing permission to %s: %s", strings.Join(missing, ", "), remedy)
		}
	}
	return nil
}

// ask retries each question by itself: on an overloaded server, a long row of them would never all succeed at once.
func (c *Controller) ask(ctx context.Context, q question, delays backoff.BackOff) ([]permission, error) {
	return backoff.RetryNotifyWithData(func() ([]permission, error) {
		missing, err := q(ctx)
		return missing, kube.StopAtSignIn(c.restConfig.Host, err)
	}, backoff.WithContext(delays, ctx), func(err error, delay time.Duration) {
		c.log.WithError(err).WithField("retryIn", delay.Round(time.Millisecond).String()).Warn("Cannot reach the API server")
	})
}

func (c *Controller) review(p permission) question {
	return func(ctx context.Context) ([]permission, error) {
		if allowed, err := c.client.Allowed(ctx, p.ResourceAttributes); allowed || err != nil {
			return nil, err
		}
		return []permission{p}, nil
	}
}

func (c *Controller) probePods(namespace string) question {
	return func(ctx context.Context) ([]permission, error) {
		verb, err := kube.Pods(c.client, c.config.podScope(namespace), argo.ReadPod).Probe(ctx)
		if apierrors.IsForbidden(err) {
			return allow(namespace, "", "pods", "", verb), nil
		}
		return nil, err
	}
}

func (c *Controller) probeWorkflows(namespace string) question {
	return func(ctx context.Context) ([]permission, error) {
		verb, err := c.client.Workflows(c.config.workflowScope(namespace)).Probe(ctx)
		if apierrors.IsNotFound(err) {
			return nil, backoff.Permanent(fmt.Errorf("%s has no CRD %s: install Argo Workflows v3, or check that this is the right cluster",
				c.restConfig.Host, workflow.WorkflowFullName))
		}
		if err == nil {
			// Any name will do: "not found" shows the permission as well as a workflow would.
			verb = "get"
			_, err = c.client.GetWorkflow(ctx, cmp.Or(namespace, metav1.NamespaceDefault), "podsweep-probe", nil)
		}
		if apierrors.IsForbidden(err) {
			return allow(namespace, workflow.Group, workflow.WorkflowPlural, "", verb), nil
		}
		return nil, err
	}
}
