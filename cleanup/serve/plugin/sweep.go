package plugin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const allowDeleteRemedy = "set the chart value plugin.allowDelete, which grants the right and adds --allow-delete"

// sweeper does a step's work with the sweep that podsweep run uses.
type sweeper struct {
	cluster     *rest.Config
	settings    settings.Settings
	finder      state.Finder
	allowDelete bool
	log         logrus.FieldLogger
}

// sweep first fixes its set of pods, and only then acts. In a busy workflow it would
// otherwise never be finished, and would leave pods half stopped when it gave up.
func (s *sweeper) sweep(ctx context.Context, r request, report func(progress)) error {
	client, err := kube.New(s.cluster, s.settings.QPS, s.settings.Burst)
	if err != nil {
		return err
	}
	if r.action == stopAction {
		report(progress{waiting: "Argo to save the workflow"})
		update := awaitSave(ctx, r, func(ctx context.Context) (json.RawMessage, error) {
			return client.WorkflowJSON(ctx, r.workflow.Namespace, r.workflow.Name)
		})
		if err := ctx.Err(); err != nil {
			return err
		}
		s.log.WithFields(logrus.Fields{"template": r.template, "update": update}).Info("Waited for Argo to save the workflow")
	}
	report(progress{waiting: "the list of the workflow's pods"})
	sc, err := s.scopeFor(ctx, client, r, report)
	if err != nil {
		return err
	}
	var found plan
	err = s.until(ctx, sc, r, settings.Observe, r.chooses, func(sightings []sighting) bool {
		found = newPlan(r.action, s.allowDelete, sightings)
		return true
	})
	if err != nil {
		return err
	}
	if len(found.targets) == 0 {
		report(found.progress(nil))
		return nil
	}
	report(progress{skipped: len(found.skipped), remaining: len(found.targets)})
	targeted := func(pod *argo.Pod) bool { return found.targets.Has(pod.UID) }
	return s.until(ctx, sc, r, settings.Enforce, targeted, func(sightings []sighting) bool {
		p := found.progress(sightings)
		report(p)
		return p.remaining == 0
	})
}

// scopeFor waits for the settings of the running podsweep for as long as they cannot be read, since a recipe may say never.
func (s *sweeper) scopeFor(ctx context.Context, client *kube.Client, r request, report func(progress)) (scope.Scope, error) {
	sc := scope.Scope{Settings: s.settings, Workflow: r.workflow.Name}
	sc.Namespaces = []string{r.workflow.Namespace}
	return backoff.RetryNotifyWithData(
		func() (scope.Scope, error) { return s.finder.Adopted(ctx, client, sc) },
		backoff.WithContext(pool.NewBackOff(), ctx),
		func(err error, _ time.Duration) { report(progress{waiting: "podsweep's settings: " + err.Error()}) })
}

// until runs a sweep on some of the workflow's pods until enough is true of them.
func (s *sweeper) until(ctx context.Context, sc scope.Scope, r request, mode settings.Mode, filter func(*argo.Pod) bool, enough func([]sighting) bool) error {
	sc = r.action.demand(sc, mode)
	sc.Filter = filter
	log := s.log.WithFields(logrus.Fields{"template": r.template, "mode": mode})
	cluster, err := sweep.Connect(s.cluster, sc)
	if err != nil {
		return err
	}
	if err := (access.Checker{Client: cluster.Client, Log: log, Patient: true}).Check(ctx, sc); err != nil {
		return err
	}

	run := sweep.New(cluster, sc, log)
	return run.Until(ctx, r.timeout, func(context.Context) bool {
		setup, _ := run.Store.Setup()
		views, _ := run.Store.Views()
		sightings := make([]sighting, len(views))
		for i, v := range views {
			sightings[i] = sighting{pod: v.Pod, decision: v.Outlook().Told(), choice: policy.Choose(v.Facts, setup, time.Now())}
		}
		return enough(sightings)
	})
}

// demand turns on only the action's half of the policy.
func (a action) demand(sc scope.Scope, mode settings.Mode) scope.Scope {
	sc.Demand, sc.Stop, sc.GC = &policy.Demand{}, mode, settings.Off
	if a == deleteAction {
		sc.Demand.Delete, sc.Stop, sc.GC = true, settings.Off, mode
	}
	return sc
}
