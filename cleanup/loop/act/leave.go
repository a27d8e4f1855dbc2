package act

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/executor"
)

const (
	// LeavePatience is how long Leave takes at most. A Lease that is no longer renewed outlasts it.
	LeavePatience = 10 * time.Second
	// lastTermPatience keeps execs that stall from using it up.
	lastTermPatience = 3 * time.Second
	leaveAtOnce      = 16
)

// Leave is the end of a sweep, after the pool's. It leaves no container waiting for a podsweep that has gone.
func (a *Actor) Leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, LeavePatience)
	defer cancel()
	claimed := a.Store.Claimed()
	if len(claimed) == 0 {
		return
	}
	a.Store.SetUnclaiming(true)
	a.sendLastTerms(ctx, claimed)
	a.Report.GaveBack(GiveBack(ctx, a.Client, slices.DeleteFunc(claimed, (*argo.Pod).LabelledCompleted), func(pod *argo.Pod, claims policy.Claims, found bool, err error) {
		d := policy.Plan{Action: policy.Unclaim, Reason: policy.ArgoMayEndIt, Containers: argo.ContainerNames(claims.GiveBack), Stopping: true}
		a.Report.Attempt(ctx, tell.Attempt{Pod: pod, Plan: d, Due: time.Now(), Outcome: tell.OutcomeOf(found, err), Err: err})
	}))
}

// sendLastTerms serves the steps that Argo has skipped after a shutdown. It would not come back to them if their claims were given back.
func (a *Actor) sendLastTerms(ctx context.Context, claimed []*argo.Pod) {
	ctx, cancel := context.WithTimeout(ctx, lastTermPatience)
	defer cancel()
	var sending errgroup.Group
	sending.SetLimit(leaveAtOnce)
	for _, pod := range claimed {
		sending.Go(func() error {
			v, _ := a.Store.View(pod.UID)
			if v.Decision.Action == policy.ReadWorkflow && a.Store.ReadWorkflow(ctx, store.WorkflowOf(pod)) == nil {
				v, _ = a.Store.View(pod.UID)
			}
			if v.Decision.Action != policy.Term || v.Workflow == nil || !v.Workflow.Shutdown.Enabled() {
				return nil
			}
			for _, container := range v.Decision.Containers {
				// term tells of its own errors.
				_ = a.term(ctx, task{taskID{pod.UID, policy.Term}, time.Now(), true}, &signal{container: container})
			}
			return nil
		})
	}
	_ = sending.Wait()
}

// GiveBack gives back every claim on these pods, outside any pool, and counts the pods that had one.
// A pod that shows none is read first, as one may be on its way. wrote hears of each write.
func GiveBack(ctx context.Context, client *kube.Client, pods []*argo.Pod, wrote func(_ *argo.Pod, _ policy.Claims, found bool, _ error)) (given int, _ error) {
	// If time runs out, better on the containers that would end by themselves.
	waitsForASignal := func(pod *argo.Pod) int {
		return -len(slices.DeleteFunc(policy.AllClaims(pod).GiveBack, func(c argo.Container) bool { return c.Traits.Stop == executor.StopNever }))
	}
	slices.SortStableFunc(pods, func(a, b *argo.Pod) int { return cmp.Compare(waitsForASignal(a), waitsForASignal(b)) })

	// No recipe bears on which claims a pod has.
	read := func(pod *corev1.Pod) *argo.Pod { return argo.ReadPod(pod, nil) }
	var count atomic.Int64
	var writing errgroup.Group
	writing.SetLimit(leaveAtOnce)
	for _, pod := range pods {
		writing.Go(func() error {
			if !policy.AllClaims(pod).Due() {
				live, err := client.GetPod(ctx, kube.RefOfFacts(pod))
				if live == nil {
					return err
				}
				pod = read(live)
			}
			plan, found, err := writeClaims(ctx, client, pod, read, policy.AllClaims)
			if !plan.Due() {
				return err
			}
			if wrote(pod, plan, found, err); err == nil && found {
				count.Add(1)
			}
			return err
		})
	}
	err := writing.Wait()
	return int(count.Load()), err
}
