// Package kube makes podsweep's requests to the API server. Each one has a
// deadline, makes a single attempt and, if it changes a pod, is bound to its UID.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	wfclient "github.com/argoproj/argo-workflows/v3/pkg/client/clientset/versioned/typed/workflow/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/executor"
)

const (
	// requestTimeout leaves room for one admission webhook to use up its default of 10 s.
	requestTimeout = 15 * time.Second
	pageTimeout    = time.Minute

	fieldManager = "podsweep"
)

// Client is safe for concurrent use.
type Client struct {
	limited            *rest.Config
	core, batch        rest.Interface
	argo               rest.Interface
	authorization      rest.Interface
	coordination, apps rest.Interface
	pageTurns          pageTurns
	serverAhead        *atomic.Int64
}

// New returns a client whose requests and execs share one rate limit. A qps of zero lifts it. New makes no request.
func New(cluster *rest.Config, qps float32, burst int) (*Client, error) {
	limited := rest.CopyConfig(cluster)
	limited.RateLimiter = haltingLimiter{pool.NewLimiter(qps, burst)}
	config := rest.CopyConfig(limited)
	// This would cut watches short. Each request sets its own.
	config.Timeout = 0
	serverAhead := &atomic.Int64{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateTransport{next, serverAhead} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	argo, argoErr := wfclient.NewForConfig(config)
	authorization, authorizationErr := authorizationclient.NewForConfigAndClient(config, httpClient)
	coordination, coordinationErr := coordinationclient.NewForConfigAndClient(config, httpClient)
	apps, appsErr := appsclient.NewForConfigAndClient(config, httpClient)
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, coreErr := coreclient.NewForConfigAndClient(config, httpClient)
	batch, batchErr := batchclient.NewForConfigAndClient(config, httpClient)
	if err := errors.Join(argoErr, authorizationErr, coordinationErr, appsErr, coreErr, batchErr); err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	return &Client{
		limited: limited, core: core.RESTClient(), batch: batch.RESTClient(), argo: argo.RESTClient(), authorization: authorization.RESTClient(),
		coordination: coordination.RESTClient(), apps: apps.RESTClient(), pageTurns: make(pageTurns, pagesAtOnce), serverAhead: serverAhead,
	}, nil
}

// Host is the address of the API server.
func (c *Client) Host() string { return c.limited.Host }

// Executor returns an executor for the same cluster, under the client's rate limit.
func (c *Client) Executor(options executor.Options) (*executor.Executor, error) {
	return executor.New(c.limited, options)
}

// once turns off client-go's own retries, which would sleep through a Retry-After while holding a worker.
func once(request *rest.Request) *rest.Request { return request.MaxRetries(0).Timeout(requestTimeout) }

// absent is true only if the API server said that this very object does not
// exist. A 404 from a proxy, or for a CRD that is not served, proves nothing.
func absent(err error, name string) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	return status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

// Allowed asks whether the client's own account may do something.
func (c *Client) Allowed(ctx context.Context, what authorizationv1.ResourceAttributes) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &what}}
	if err := once(c.authorization.Post()).Resource("selfsubjectaccessreviews").Body(&review).Do(ctx).Into(&review); err != nil {
		return false, fmt.Errorf("review access: %w", err)
	}
	return review.Status.Allowed, nil
}

// Rules returns what the client's account may do in a namespace. Some authorizers list nothing, so there may be more.
func (c *Client) Rules(ctx context.Context, namespace string) ([]authorizationv1.ResourceRule, error) {
	review := authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	if err := once(c.authorization.Post()).Resource("selfsubjectrulesreviews").Body(&review).Do(ctx).Into(&review); err != nil {
		return nil, fmt.Errorf("review access: %w", err)
	}
	return review.Status.ResourceRules, nil
}
