package executor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	// Argo has four cleanup workers, and each signals a pod's containers one by
	// one. So a stalled container must give its worker back within seconds.
	signalTimeout        = 10 * time.Second
	signalAttemptTimeout = 6 * time.Second
	signalFirstDelay     = 250 * time.Millisecond
	// maxPod is above the largest object that the API server accepts.
	maxPod = 8 << 20
)

// SignalContainer delivers a signal to a container, and returns within 10
// seconds. It has the signature of Argo's signal.SignalContainer, and like it
// logs the outcome to logrus's standard logger, since Argo discards the error.
//
// It retries with backoff, also when the outcome is unknown, so the signal may
// arrive twice. Before each attempt it reads the pod. If the container has
// exited, or the pod is gone or has another UID, it sends nothing and returns nil.
func SignalContainer(ctx context.Context, restConfig *rest.Config, pod *corev1.Pod, container string, signal syscall.Signal) error {
	if pod == nil {
		return errors.New("a signal needs a pod, got nil")
	}
	log := logrus.WithFields(logrus.Fields{
		"namespace": pod.Namespace, "pod": pod.Name, "container": container, "node": pod.Spec.NodeName, "signal": int(signal),
	})
	err := signalContainer(ctx, restConfig, pod, container, signal)
	var failure *Error
	if errors.As(err, &failure) {
		log = log.WithFields(logrus.Fields{"class": failure.Class, "stage": failure.Stage, "protocol": failure.Protocol})
	}
	switch {
	case err == nil:
		log.Info("signalled container")
	case failure != nil && failure.Class == Gone:
		log.WithError(err).Info("container needs no signal")
		return nil
	default:
		log.WithError(err).Warn("could not signal container")
	}
	return err
}

func signalContainer(ctx context.Context, config *rest.Config, pod *corev1.Pod, container string, signal syscall.Signal) error {
	if pod.UID == "" {
		return fmt.Errorf("pod %s has no UID to tell it from a later pod of the same name: pass it as the API returned it", quote(pod.Name))
	}
	command, err := KillCommand(pod, container, signal, DefaultRecipes())
	if err != nil {
		return err
	}
	e, err := New(config, Options{Timeout: signalAttemptTimeout})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, signalTimeout)
	defer cancel()

	target := Target{Namespace: pod.Namespace, Pod: pod.Name, Container: container, Node: pod.Spec.NodeName}
	delays := backoff.NewExponentialBackOff(backoff.WithInitialInterval(signalFirstDelay), backoff.WithMultiplier(2))
	var last *Error
	for {
		failure := e.confirm(ctx, pod, target)
		if failure != nil {
			failure = failure.about("read the pod of", target)
		} else if _, failure = e.exec(ctx, target, command); failure != nil {
			failure = failure.about("exec in", target)
		}
		switch {
		case failure == nil:
			return nil
		case failure.Class == Gone, failure.Class == Permanent:
			return failure
		case last == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded):
			// An attempt that was cut short says less than the one before it.
			last = failure
		case failure.Class == OutcomeUnknown:
			last.Class = OutcomeUnknown
		}
		delay := delays.NextBackOff()
		if seconds, ok := apierrors.SuggestsClientDelay(failure); ok {
			delay = max(delay, time.Duration(seconds)*time.Second)
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(delay):
		}
	}
}

// confirm returns nil if the live pod is the one meant, and its container has not exited.
func (e *Executor) confirm(ctx context.Context, pod *corev1.Pod, target Target) *Error {
	live, failure := e.readPod(ctx, target)
	if failure != nil {
		return failure
	}
	if live.UID != pod.UID {
		return &Error{Class: Gone, Stage: StageRequest, Err: errors.New("another pod has taken its name")}
	}
	for _, status := range slices.Concat(live.Status.ContainerStatuses, live.Status.InitContainerStatuses) {
		if status.Name == target.Container && status.State.Terminated != nil {
			return &Error{Class: Gone, Stage: StageRequest, Err: errors.New("the container has exited")}
		}
	}
	return nil
}

// readPod does without a clientset, which would block in a credential plugin
// and, with a proxy or a dialer, leave a connection pool behind on each call.
func (e *Executor) readPod(ctx context.Context, target Target) (*corev1.Pod, *Error) {
	location, err := e.podURL(target)
	if err != nil {
		return nil, &Error{Class: Permanent, Stage: StageRequest, Err: err}
	}
	if failure := e.throttle(ctx); failure != nil {
		return nil, failure
	}
	ctx, cancel := context.WithTimeout(ctx, e.options.Timeout)
	defer cancel()

	a := e.newAttempt("")
	a.exchange = func(conn net.Conn, request *http.Request) (*http.Response, error) {
		if err := request.Write(conn); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxPod)), request)
		if err == nil && response.StatusCode != http.StatusOK {
			response = a.refused(response)
		}
		return response, err
	}
	read := make(chan *corev1.Pod, 1)
	a.run(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), http.NoBody)
		if err != nil {
			return err
		}
		request.Header.Set("Accept", "application/json")
		response, err := e.transport.authenticated.RoundTrip(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		pod := &corev1.Pod{}
		if err := json.NewDecoder(response.Body).Decode(pod); err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK || pod.UID == "" {
			return errors.New("the answer is not a pod")
		}
		read <- pod
		return nil
	})
	select {
	case pod := <-read:
		return pod, nil
	default:
		return nil, a.failure()
	}
}
