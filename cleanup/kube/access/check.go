// Package access finds out whether an account may do what podsweep needs, and names what is missing.
package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	"github.com/cenkalti/backoff/v4"
	"github.com/sirupsen/logrus"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

// probeName is any name: "not found" shows a permission as well as an object would.
const probeName = "podsweep-probe"

// ErrDenied is in the error of a check that the account has failed.
var ErrDenied = errors.New("missing permission")

// Question asks the API server about one thing, and returns the permissions that it shows to be missing.
type Question func(context.Context) ([]Permission, error)

// Checker puts questions to one API server.
type Checker struct {
	Client *kube.Client
	Log    logrus.FieldLogger
	// Patient waits for as long as the server is only out of reach or overloaded. Otherwise each question is asked once.
	Patient bool
}

// Check fails unless the cluster has Argo's CRD, and grants what the scope needs.
// A namespace in which nothing is granted has most likely been deleted. It is reported, and fails the check only if all are like it.
func (c Checker) Check(ctx context.Context, sc scope.Scope) error {
	remedy := "grant that to the account"
	if len(sc.Namespaces) == 0 {
		remedy += ", or name the namespaces that it may serve with --namespace (Helm: config.namespaces)"
	}
	namespaces := sc.Watched()
	// A review is a POST, and a controller that only observes sends none.
	if sc.Writes() {
		missing, err := c.askAll(ctx, c.reviewMany(append(ToRun(sc), ToLead(sc)...), namespaces[1:]))
		if namespaces, missing = c.withoutClosed(namespaces, missing); err != nil || len(missing) > 0 {
			return cmp.Or(err, refusal(missing, remedy))
		}
		// What a probe adds to the reviews, such as whether the CRD is there, is the same for every namespace.
		namespaces = namespaces[:1]
	}
	var probes []Question
	for _, namespace := range namespaces {
		probes = append(probes, ProbeWatch(Pods(namespace), sc.Pods(c.Client, namespace)), c.probeWorkflows(sc, namespace))
	}
	missing, err := c.askAll(ctx, probes)
	_, missing = c.withoutClosed(namespaces, missing)
	return cmp.Or(err, refusal(missing, remedy))
}

// withoutClosed leaves out the namespaces in which neither pods nor workflows may be listed, and what is missing to serve them.
func (c Checker) withoutClosed(namespaces []string, missing []Permission) ([]string, []Permission) {
	closed := func(namespace string) bool {
		return slices.Contains(missing, Pods(namespace).To("list")[0]) && slices.Contains(missing, workflows(namespace).To("list")[0])
	}
	open := slices.DeleteFunc(slices.Clone(namespaces), closed)
	if len(open) == 0 {
		return namespaces, missing
	}
	for _, namespace := range namespaces {
		if closed(namespace) {
			c.Log.WithField("namespace", namespace).WithField("remedy", "grant its Role, or take it out of --namespace (Helm: config.namespaces)").
				Warn("Going on without a namespace that is deleted or forbidden")
		}
	}
	return open, slices.DeleteFunc(slices.Clone(missing), func(p Permission) bool {
		return closed(p.Namespace) && p.Resource != "leases" && p.Resource != "configmaps"
	})
}

// Require fails with all the permissions that are missing, and the remedy.
func (c Checker) Require(ctx context.Context, remedy string, questions []Question) error {
	missing, err := c.askAll(ctx, questions)
	return cmp.Or(err, refusal(missing, remedy))
}

func (c Checker) askAll(ctx context.Context, questions []Question) (missing []Permission, _ error) {
	for _, q := range questions {
		denied, err := c.ask(ctx, q)
		if err != nil {
			return nil, err
		}
		missing = append(missing, denied...)
	}
	return missing, nil
}

func refusal(missing []Permission, remedy string) error {
	if len(missing) == 0 {
		return nil
	}
	names := make([]string, len(missing))
	for i, p := range missing {
		names[i] = p.String()
	}
	return fmt.Errorf("%w to %s: %s", ErrDenied, strings.Join(names, ", "), remedy)
}

// ask retries one question by itself: on an overloaded server, a long row of them would never all succeed at once.
func (c Checker) ask(ctx context.Context, q Question) ([]Permission, error) {
	var delays backoff.BackOff = &backoff.StopBackOff{}
	if c.Patient {
		delays = pool.NewBackOff()
	}
	return backoff.RetryNotifyWithData(func() ([]Permission, error) {
		missing, err := q(ctx)
		return missing, c.Client.StopAtSignIn(err)
	}, backoff.WithContext(delays, ctx), func(err error, delay time.Duration) {
		c.Log.WithError(err).WithField("retryIn", delay.Round(time.Millisecond).String()).Warn("Cannot reach the API server")
	})
}

// Review returns a question to the server's authorizer for each permission.
func (c Checker) Review(permissions ...Permission) (questions []Question) {
	for _, p := range permissions {
		questions = append(questions, func(ctx context.Context) ([]Permission, error) {
			if allowed, err := c.Client.Allowed(ctx, authorizationv1.ResourceAttributes(p)); allowed || err != nil {
				return nil, err
			}
			return []Permission{p}, nil
		})
	}
	return questions
}

// ProbeWatch tries to list and watch a source, whose objects p stands for.
func ProbeWatch[T any](p Permission, source kube.Source[T]) Question {
	return func(ctx context.Context) ([]Permission, error) {
		verb, err := source.Probe(ctx)
		return denied(p, verb, err)
	}
}

// ProbeGetPod tries to read a pod.
func (c Checker) ProbeGetPod(namespace string) Question {
	return func(ctx context.Context) ([]Permission, error) {
		_, err := c.Client.GetPod(ctx, kube.PodRef{Namespace: cmp.Or(namespace, metav1.NamespaceDefault), Name: probeName})
		return denied(Pods(namespace), "get", err)
	}
}

func (c Checker) probeWorkflows(sc scope.Scope, namespace string) Question {
	return func(ctx context.Context) ([]Permission, error) {
		verb, err := sc.Workflows(c.Client, namespace).Probe(ctx)
		if apierrors.IsNotFound(err) {
			return nil, backoff.Permanent(fmt.Errorf("%s has no CRD %s: install Argo Workflows, or check that this is the right cluster",
				c.Client.Host(), workflow.WorkflowFullName))
		}
		if err == nil {
			verb = "get"
			_, err = c.Client.GetWorkflow(ctx, cmp.Or(namespace, metav1.NamespaceDefault), probeName)
		}
		return denied(workflows(namespace), verb, err)
	}
}

func denied(p Permission, verb string, err error) ([]Permission, error) {
	if apierrors.IsForbidden(err) {
		return p.To(verb), nil
	}
	return nil, err
}
