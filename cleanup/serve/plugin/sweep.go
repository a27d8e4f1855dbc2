package plugin

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// statusLag is time for Argo to save the workflow. It hands a step to the agent first,
	// and nothing but the saved workflow shows that a daemon is no longer needed.
	statusLag = 2 * time.Second

	allowDeleteRemedy = "set the chart value plugin.allowDelete, which grants the right and adds --allow-delete"
)

// sweeper does a step's work with the sweep that podsweep run uses.
type sweeper struct {
	cluster     *rest.Config
	config      config.Config
	inquiry     status.Inquiry
	allowDelete bool
	log         logrus.FieldLogger
}

// sweep first fixes its set of pods, and only then acts. In a busy workflow it would
// otherwise never be finished, and would leave pods half stopped when it gave up.
func (s *sweeper) sweep(ctx context.Context, r request, report func(progress)) error {
	report(progress{waiting: "the list of the workflow's pods"})
	if r.action == stopAction {
		select {
		case <-time.After(statusLag):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	cfg, err := s.configFor(ctx, r, report)
	if err != nil {
		return err
	}
	var found plan
	err = s.control(ctx, cfg, r, policy.Observe, r.chooses, func(states []state) bool {
		found = newPlan(r.action, s.allowDelete, states)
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
	return s.control(ctx, cfg, r, policy.Enforce, targeted, func(states []state) bool {
		p := found.progress(states)
		report(p)
		return p.remaining == 0
	})
}

// configFor waits for the settings of the running podsweep for as long as they cannot be read, since a recipe may say never.
func (s *sweeper) configFor(ctx context.Context, r request, report func(progress)) (config.Config, error) {
	cfg := s.config
	cfg.Namespaces, cfg.Workflow = []string{r.workflow.Namespace}, r.workflow.Name
	client, err := kube.New(s.cluster, cfg.QPS, cfg.Burst)
	if err != nil {
		return cfg, err
	}
	return backoff.RetryNotifyWithData(
		func() (config.Config, error) { return status.Adopted(ctx, client, cfg, s.inquiry) },
		backoff.WithContext(pool.NewBackOff(), ctx),
		func(err error, _ time.Duration) { report(progress{waiting: "podsweep's settings: " + err.Error()}) })
}

// control runs a sweep on some of the workflow's pods until enough is true of them.
func (s *sweeper) control(ctx context.Context, cfg config.Config, r request, mode policy.Mode, filter func(*argo.Pod) bool, enough func([]state) bool) error {
	cfg.Filter, cfg.Policy = filter, r.action.settings(cfg.Policy, mode)
	log := s.log.WithFields(logrus.Fields{"template": r.template, "mode": mode})
	cluster, err := sweep.Connect(s.cluster, cfg)
	if err != nil {
		return err
	}
	if err := (access.Checker{Client: cluster.Client, Log: log, Patient: true}).Check(ctx, cfg); err != nil {
		return err
	}

	run := sweep.New(cluster, cfg, log)
	return run.Until(ctx, r.timeout, func(context.Context) bool {
		settings, _ := run.Store.Settings()
		views, _ := run.Store.Views()
		states := make([]state, len(views))
		for i, v := range views {
			states[i] = state{pod: v.Pod, decision: v.Outlook(), choice: policy.Choose(v.Facts, settings, time.Now())}
		}
		return enough(states)
	})
}

// settings turn on only the action's half of the policy.
func (a action) settings(s policy.Settings, mode policy.Mode) policy.Settings {
	s.Demand, s.Stop, s.GC = &policy.Demand{}, mode, policy.Off
	if a == deleteAction {
		s.Demand.Delete, s.Stop, s.GC = true, policy.Off, mode
	}
	return s
}
