package act

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/stall"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

const (
	termAttempts = 3
	// goneAttempts is higher because "not running" is most likely true, and the status only late.
	goneAttempts = 5
)

var shellProbe = []string{"/bin/sh", "-c", ":"}

// signal is how far the TERM for one container has come.
type signal struct {
	container string
	attempts  int
	// result waits here if it could not be written, so that a retry does not signal again.
	result *argo.StopRecord
	// earlier is the record that result replaces.
	earlier argo.StopRecord
}

// term delivers TERM to one container by exec, or gives up, and notes which.
func (a *Actor) term(ctx context.Context, t task, s *signal) error {
	v, wanted := a.wanted(t)
	wanted = wanted && slices.Contains(v.Decision.Containers, s.container)
	if v.Pod == nil || (s.result == nil && !wanted) {
		return nil
	}
	// An exec addresses a pod by name. This read is all that ties it to the UID.
	live, d, err := a.readLive(ctx, t, v)
	if live == nil {
		return err
	}
	if s.result == nil {
		if d.Action != policy.Term || !slices.Contains(d.Containers, s.container) {
			return nil
		}
		d.Containers, s.earlier = []string{s.container}, argo.StopRecordOf(live, s.container)
		if err := a.deliver(ctx, t, s, v, live, d); err != nil {
			return err
		}
	} else if argo.StopRecordOf(live, s.container) != s.earlier {
		return nil
	}

	patch, err := recordPatch(live, s.container, *s.result)
	if err == nil {
		// A first record notes a fact, whatever else has changed: the pod's other containers are writing theirs.
		// A later one must not replace what an image patch has written meanwhile.
		ref := kube.RefOf(live)
		if s.earlier == (argo.StopRecord{}) {
			ref.ResourceVersion = ""
		}
		_, err = a.patch(ctx, v, ref, patch)
	}
	a.Report.Recorded(ctx, v.Pod, policy.Plan{Action: policy.Term, Reason: d.Reason, Containers: []string{s.container}}, err)
	return err
}

// deliver sets the result, or returns an error if another attempt is worth making.
func (a *Actor) deliver(ctx context.Context, t task, s *signal, v store.View, live *corev1.Pod, d policy.Decision) error {
	pod := v.Pod
	command, err := sidecar.KillCommand(live, s.container, a.Recipes)
	if errors.Is(err, executor.ErrBadKillCommand) {
		a.Report.Event(pod, policy.Plan{Action: policy.Term, Reason: policy.BadKillCommand, Containers: d.Containers, Detail: err.Error()})
	}
	setup, _ := a.Store.Setup()
	// A TERM that is due despite a record is one that the kubelet could not replace.
	replaceable := s.earlier == argo.StopRecord{} && policy.KubeletCanSignal(v.Facts, setup, s.container, time.Now())
	retry := false
	if unsent := err; err == nil || needsShellProbe(pod, s.container, err) {
		if unsent != nil {
			command = shellProbe
		}
		s.attempts++
		retry, err = a.exec(ctx, s, pod, command, replaceable && a.Stalls.Brief(pod.Host))
		err = cmp.Or(err, unsent)
	}
	early := replaceable && stall.TimedOut(err)

	switch {
	case ctx.Err() != nil:
		_ = a.finish(ctx, t, pod, d.Plan, tell.OutcomeOf(true, err), err)
		return ctx.Err()
	case retry && !early:
		return a.finish(ctx, t, pod, d.Plan, tell.Failed, err)
	case err != nil:
		s.result = &argo.StopRecord{Term: time.Now().UTC(), Undeliverable: err.Error(), Permanent: isPermanent(err), Early: early}
		s.result.NoShell = failsArgoToo(live, s.container, err)
		if !s.earlier.Term.IsZero() {
			s.result.Term, s.result.Retried = s.earlier.Term, s.result.Term
			s.result.Refused, s.result.Refusal = s.earlier.Refused, s.earlier.Refusal
			s.result.Ephemeral, s.result.EphemeralFault = s.earlier.Ephemeral, s.earlier.EphemeralFault
		}
		_ = a.finish(ctx, t, pod, d.Plan, tell.Undeliverable, err)
	default:
		s.result = &argo.StopRecord{Term: time.Now().UTC()}
		_ = a.finish(ctx, t, pod, d.Plan, tell.Done, nil)
	}
	return nil
}

func (a *Actor) exec(ctx context.Context, s *signal, pod *argo.Pod, command []string, brief bool) (retry bool, err error) {
	target := executor.Target{Namespace: pod.Namespace, Pod: pod.Name, Container: s.container, Node: pod.Host}
	if !brief {
		_, err = a.Executor.Exec(ctx, target, command)
	} else if _, err = a.BriefExecutor.Exec(ctx, target, command); stall.TimedOut(err) {
		err = fmt.Errorf("used a shorter timeout because earlier execs stalled: %w", err)
	}
	a.Stalls.Note(pod.Host, err)
	var failure *executor.Error
	if !errors.As(err, &failure) || ctx.Err() != nil {
		return false, err
	}
	if failure.Killed() {
		// The command ran and died with its container. If not, the status will say so when the grace is over.
		return false, nil
	}
	a.Report.ExecFailed(failure)
	switch failure.Class {
	case executor.Gone:
		retry = s.attempts < goneAttempts
	case executor.Retryable, executor.OutcomeUnknown:
		retry = s.attempts < termAttempts
	case executor.Permanent:
	}
	return retry, err
}

// needsShellProbe is true for a sidecar that cannot be signalled because its pod shares one PID 1. Whether Argo would have ended it depends on its shell.
func needsShellProbe(pod *argo.Pod, container string, unsent error) bool {
	stranger := func(c argo.Container) bool { return c.Name == container && c.Stranger != nil && c.Command == nil }
	return errors.Is(unsent, executor.ErrSharedProcesses) && pod.SharesProcesses && slices.ContainsFunc(pod.Containers, stranger)
}

// failsArgoToo is true if the cause is in the container, and not in podsweep's way to it.
func failsArgoToo(pod *corev1.Pod, container string, err error) bool {
	var failure *executor.Error
	if !errors.As(err, &failure) {
		// Under hostPID, Argo's signal goes to the cluster node's PID 1.
		return errors.Is(err, executor.ErrBadKillCommand) || (errors.Is(err, executor.ErrSharedProcesses) && pod.Spec.HostPID)
	}
	if failure.Class != executor.Permanent || failure.Stage != executor.StageCommand {
		return false
	}
	if _, own := sidecar.ReadClaim(pod, container); own != nil {
		// One that has run may work the next time, or have worked in spite of its exit code.
		return failure.ExitCode == 0
	}
	return !argo.NeedsNoShell(pod, container)
}

// isPermanent tells a TERM that can never be delivered from an exec that stalled or broke.
func isPermanent(err error) bool {
	var failure *executor.Error
	return !errors.As(err, &failure) || failure.Class == executor.Permanent
}

func recordPatch(pod *corev1.Pod, container string, record argo.StopRecord) (kube.PodPatch, error) {
	key, value, err := record.Annotation(pod.UID, container)
	return kube.PodPatch{Annotations: map[string]string{key: value}}, err
}
