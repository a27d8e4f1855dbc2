package act

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// claimAttempts follow each other with no backoff: a claim is in a race with Argo, and the kubelet is writing the pod's status.
const claimAttempts = 3

// submitClaims reports whether the pod's decision has to wait for a claim.
func (a *Actor) submitClaims(v store.View) (first bool) {
	submit := func(action policy.Action) {
		t := task{taskID{v.Pod.UID, action}, time.Now(), true}
		run := func(ctx context.Context) error { return a.changeClaims(ctx, t) }
		// To give a claim back is the one write that no pause holds back.
		if action == policy.Claim {
			run = a.through(gate.Stops, run)
		}
		a.Jobs.Submit(pool.Key{Action: string(action), Urgent: true, Pod: t.uid},
			pool.Job{Lane: pool.API, Urgent: true, Namespace: v.Pod.Namespace, Run: run, After: func() { a.Store.Touch(t.uid) }})
	}
	if len(v.Claims.GiveBack) > 0 {
		submit(policy.Unclaim)
	}
	if len(v.Claims.Take) > 0 {
		submit(policy.Claim)
	}
	return len(v.Claims.Take) > 0
}

func (a *Actor) changeClaims(ctx context.Context, t task) error {
	v, ok := a.Store.View(t.uid)
	if !ok {
		return nil
	}
	if _, behind := v.Behind(); behind {
		return nil
	}
	taking, wanted := t.action == policy.Claim, false
	plan, found, err := writeClaims(ctx, a.Client, v.Pod, a.Store.Read, func(pod *argo.Pod) policy.Claims {
		facts := v.Facts
		facts.Pod = pod
		setup, _ := a.Store.Setup()
		plan := policy.DecideClaims(facts, setup, time.Now())
		if taking {
			plan.GiveBack = nil
		} else {
			plan.Take = nil
		}
		wanted = wanted || plan.Due()
		return plan
	})
	if wanted && err == nil {
		// If nothing is due any more, someone else has changed the pod.
		a.Store.MarkOutdated(v)
	}
	if !plan.Due() {
		return nil
	}
	d := policy.Plan{Action: t.action, Reason: policy.ArgoMayEndIt, Containers: argo.ContainerNames(slices.Concat(plan.Take, plan.GiveBack)), Stopping: true}
	if !taking {
		if err == nil && plan.All {
			a.Store.NoteGiveBack(t.uid)
		}
		return a.finish(ctx, t, v.Pod, d, tell.OutcomeOf(found, err), err)
	}
	// Also after an error, since the write may have landed. The policy says when to try again, so that the stop need not wait for that.
	a.Store.NoteClaim(t.uid, err != nil)
	d.Reason = policy.OneSignaller
	_ = a.finish(ctx, t, v.Pod, d, tell.OutcomeOf(found, err), err)
	return nil
}

// writeClaims makes the change that decide wants of the pod's newest version, and returns it. read reduces a pod to its facts.
func writeClaims(ctx context.Context, client *kube.Client, pod *argo.Pod, read func(*corev1.Pod) *argo.Pod, decide func(*argo.Pod) policy.Claims) (_ policy.Claims, found bool, _ error) {
	for attempt := 1; ; attempt++ {
		plan := decide(pod)
		if !plan.Due() {
			return plan, true, nil
		}
		patch := claimPatch(plan)
		patched, err := client.PatchPod(ctx, kube.RefOfFacts(pod), patch)
		if patched != nil && undone(patched, patch) {
			err = errUndone
		}
		if !apierrors.IsConflict(err) || attempt == claimAttempts {
			return plan, patched != nil, err
		}
		live, err := client.GetPod(ctx, kube.RefOfFacts(pod))
		if live == nil {
			return plan, false, err
		}
		pod = read(live)
	}
}

func claimPatch(plan policy.Claims) kube.PodPatch {
	patch := kube.PodPatch{Annotations: map[string]string{}}
	for _, c := range plan.Take {
		patch.Annotations[sidecar.KillKey(c.Name)] = plan.As.Annotation(c.Command)
	}
	for _, c := range plan.GiveBack {
		if c.Command != nil {
			patch.Annotations[sidecar.KillKey(c.Name)] = *c.Command
		} else {
			patch.RemoveAnnotations = append(patch.RemoveAnnotations, sidecar.KillKey(c.Name))
		}
	}
	return patch
}
