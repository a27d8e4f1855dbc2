package cleanup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/internal/sidecar"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

const (
	termAttempts = 3
	// goneAttempts is higher because "not running" is most likely true, and the status only late.
	goneAttempts = 5
)

// term is step 1 for one container: deliver TERM by exec, or give up, and note which.
type term struct {
	work
	container string
	attempts  int
	// result waits here if it could not be written, so that a retry does not signal again.
	result *argo.StopRecord
	// earlier is the record that result replaces.
	earlier argo.StopRecord
}

func (t *term) run(ctx context.Context) error {
	v, d, wanted := t.wanted()
	wanted = wanted && slices.Contains(d.Containers, t.container)
	if v.Pod == nil || (t.result == nil && !wanted) {
		return nil
	}
	// An exec addresses a pod by name. This read is all that ties it to the UID.
	live, d, err := t.readLive(ctx, v)
	if live == nil {
		return err
	}
	if t.result == nil {
		if d.Action != policy.Term || !slices.Contains(d.Containers, t.container) {
			return nil
		}
		d.Containers, t.earlier = []string{t.container}, argo.StopRecordOf(live, t.container)
		if err := t.signal(ctx, v.Pod, live, d); err != nil {
			return err
		}
	} else if argo.StopRecordOf(live, t.container) != t.earlier {
		return nil
	}

	patch, err := recordPatch(live, t.container, *t.result)
	if err == nil {
		// This notes a fact, whatever else has changed: the pod's other containers are writing theirs.
		ref := kube.RefOf(live)
		ref.ResourceVersion = ""
		_, err = t.patch(ctx, v, ref, patch)
	}
	t.logFailure(ctx, t.podLog(v.Pod).WithField("action", policy.Term), err)
	return err
}

// signal sets the result, or returns an error if another attempt is worth making.
func (t *term) signal(ctx context.Context, pod *argo.Pod, live *corev1.Pod, d policy.Decision) error {
	command, err := sidecar.KillCommand(live, t.container, t.config.Recipes)
	if errors.Is(err, executor.ErrBadKillCommand) {
		t.event(pod, policy.Decision{Action: policy.Term, Reason: policy.BadKillCommand, Containers: d.Containers, Detail: err.Error()})
	}
	retry := false
	if err == nil {
		t.attempts++
		retry, err = t.exec(ctx, pod, command)
	}

	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case retry:
		return t.finish(ctx, pod, d, failed, err)
	case err != nil:
		t.result = &argo.StopRecord{Term: time.Now().UTC(), Undeliverable: err.Error(), Permanent: isPermanent(err)}
		if !t.earlier.Term.IsZero() {
			t.result.Term, t.result.Retried = t.earlier.Term, t.result.Term
		}
		_ = t.finish(ctx, pod, d, undeliverable, err)
	default:
		t.result = &argo.StopRecord{Term: time.Now().UTC()}
		_ = t.finish(ctx, pod, d, done, nil)
	}
	return nil
}

func (t *term) exec(ctx context.Context, pod *argo.Pod, command []string) (retry bool, err error) {
	target := executor.Target{Namespace: pod.Namespace, Pod: pod.Name, Container: t.container, Node: pod.Host}
	_, err = t.executor.Exec(ctx, target, command)
	var failure *executor.Error
	if !errors.As(err, &failure) || ctx.Err() != nil {
		return false, err
	}
	if failure.Killed() {
		// The command ran and died with its container. If not, the status will say so when the grace is over.
		return false, nil
	}
	t.metrics.execFailures.WithLabelValues(string(failure.Stage), string(failure.Protocol), string(failure.Class)).Inc()
	switch failure.Class {
	case executor.Permanent:
		return false, err
	case executor.Gone:
		return t.attempts < goneAttempts, err
	default:
		return t.attempts < termAttempts, err
	}
}

// isPermanent tells a TERM that can never be delivered from an exec that stalled or broke.
func isPermanent(err error) bool {
	var failure *executor.Error
	return !errors.As(err, &failure) || failure.Class == executor.Permanent
}

// execFields names where an exec failed, if err is such a failure.
func execFields(err error) logrus.Fields {
	var failure *executor.Error
	if !errors.As(err, &failure) {
		return nil
	}
	return logrus.Fields{"stage": failure.Stage, "protocol": failure.Protocol, "node": failure.Node, "class": failure.Class}
}

func recordPatch(pod *corev1.Pod, container string, record argo.StopRecord) (kube.PodPatch, error) {
	key, value, err := record.Annotation(pod.UID, container)
	return kube.PodPatch{Annotations: map[string]string{key: value}}, err
}
