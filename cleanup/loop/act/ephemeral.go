package act

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
)

// ephemeralTerm serves one container, since the next decision brings the rest. Its record keeps a refusal from being met again.
func (a *Actor) ephemeralTerm(ctx context.Context, t task) error {
	v, live, d, err := a.escalation(ctx, t)
	if live == nil {
		return err
	}
	container := d.Containers[0]
	d.Containers = []string{container}
	record := argo.StopRecordOf(live, container)
	record.Ephemeral = time.Now().UTC()

	sender, fault := argo.EphemeralTerm(live, container)
	// An earlier attempt may have added it, and failed to write the record.
	if fault == nil && !slices.ContainsFunc(live.Spec.EphemeralContainers, func(e corev1.EphemeralContainer) bool { return e.Name == sender.Name }) {
		switch patched, err := a.patch(ctx, v, kube.RefOf(live), kube.PodPatch{Ephemeral: sender}); {
		case isRefusal(err):
			fault = err
		case patched == nil:
			return a.finish(ctx, t, v.Pod, d.Plan, tell.OutcomeOf(false, err), err)
		default:
			live = patched
			_ = a.finish(ctx, t, v.Pod, d.Plan, tell.Done, nil)
		}
	}
	if fault != nil {
		record.EphemeralFault = fault.Error()
		_ = a.finish(ctx, t, v.Pod, d.Plan, tell.Refused, fault)
		if a.OnDemand {
			a.Store.NoteEphemeralRefused(t.uid, record.EphemeralFault)
			return nil
		}
	}
	patch, err := recordPatch(live, container, record)
	if err == nil {
		_, err = a.patch(ctx, v, kube.RefOf(live), patch)
	}
	a.Report.Request(ctx, v.Pod, t.action, err)
	return err
}
