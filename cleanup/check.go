package cleanup

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/pool"
)

// Check tries once whether the cluster has Argo's CRD and grants what the Config
// needs. Its error names the cause and the remedy.
func (c *Controller) Check(ctx context.Context) error {
	err := c.check(ctx, c.config.permissions())
	var permanent *backoff.PermanentError
	if errors.As(err, &permanent) {
		return permanent.Err
	}
	return err
}

// Await is Check, repeated with backoff for as long as the API server is only out of reach.
// lease is the one that Lead will be given, or nil.
func (c *Controller) Await(ctx context.Context, lease *Lease) error {
	needed := c.config.permissions()
	if lease != nil {
		needed = append(needed, c.leasePermissions(*lease)...)
	}
	return backoff.RetryNotify(
		func() error { return c.check(ctx, needed) },
		backoff.WithContext(pool.NewBackOff(), ctx),
		func(err error, delay time.Duration) {
			c.log.WithError(err).WithField("retryIn", delay.Round(time.Millisecond).String()).Warn("Cannot reach the API server")
		})
}

// check marks as permanent the faults that only a person can mend.
func (c *Controller) check(ctx context.Context, needed []permission) error {
	var missing []string
	var err error
	// A review is a POST, and a controller that only observes sends none.
	if c.config.writes() {
		missing, err = c.denied(ctx, needed)
	}
	if err == nil && len(missing) == 0 {
		missing, err = c.probe(ctx)
	}

	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return backoff.Permanent(fmt.Errorf("%s rejects the credentials: renew them, or pass another --kubeconfig", c.restConfig.Host))
	case errors.As(err, &untrusted):
		return backoff.Permanent(fmt.Errorf("the certificate of %s is not trusted (%w): check the kubeconfig's certificate authority", c.restConfig.Host, untrusted))
	case err != nil:
		return err
	case len(missing) > 0:
		remedy := "grant that to the account"
		if len(c.config.Namespaces) == 0 {
			remedy += ", or name the namespaces that it may serve with --namespace"
		}
		return backoff.Permanent(fmt.Errorf("missing permission to %s: %s", strings.Join(missing, ", "), remedy))
	}
	return nil
}

func (c *Controller) denied(ctx context.Context, needed []permission) ([]string, error) {
	var missing []string
	for _, p := range needed {
		allowed, err := c.client.Allowed(ctx, p.ResourceAttributes)
		if err != nil {
			return nil, err
		}
		if !allowed {
			missing = append(missing, p.String())
		}
	}
	return missing, nil
}

// probe makes the reads that Run will make.
func (c *Controller) probe(ctx context.Context) (missing []string, err error) {
	for _, namespace := range c.config.scopes() {
		verb, podErr := kube.Pods(c.client, c.config.podScope(namespace), argo.ReadPod).Probe(ctx)
		if apierrors.IsForbidden(podErr) {
			missing = append(missing, allow(namespace, "", "pods", "", verb)[0].String())
		} else if podErr != nil {
			return nil, podErr
		}

		verb, err := c.client.Workflows(c.config.workflowScope(namespace)).Probe(ctx)
		if apierrors.IsNotFound(err) {
			return nil, backoff.Permanent(fmt.Errorf("%s has no CRD %s: install Argo Workflows v3, or check that this is the right cluster",
				c.restConfig.Host, workflow.WorkflowFullName))
		}
		if err == nil {
			// Any name will do: "not found" shows the permission as well as a workflow would.
			verb = "get"
			_, err = c.client.GetWorkflow(ctx, probeNamespace(namespace), "podsweep-probe", nil)
		}
		if apierrors.IsForbidden(err) {
			missing = append(missing, allow(namespace, workflow.Group, workflow.WorkflowPlural, "", verb)[0].String())
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func probeNamespace(scope string) string {
	if scope == "" {
		return "default"
	}
	return scope
}
