package lookout

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

const (
	lookInterval = 5 * time.Second
	// The controller rests this many times as long as a look took, so that looking takes a small part of a core.
	restFactor = 50
)

// Watch hands tell the verdicts on the controller's workflows, again and again until ctx ends.
func (l *Lookout) Watch(ctx context.Context, log logrus.FieldLogger, tell func([]why.Verdict)) {
	defer l.Close()
	said := false
	for rest := lookInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		if !l.store.Settled() {
			continue
		}
		began := time.Now()
		tell(l.Look(ctx, Own(l.store), 0))
		rest = max(lookInterval, restFactor*time.Since(began))
		if missed := l.Missed(); len(missed) > 0 && !said {
			said = true
			log.WithField("remedy", "grant list and watch on nodes (Helm: rbac.readNodes)").Info(missed[0])
		}
	}
}

// own is the controller as its own judge.
type own struct{ setup policy.Setup }

// Own returns the judge that has the store's settings.
func Own(facts *store.Store) Judge {
	setup, _ := facts.Setup()
	return own{setup}
}

// Foresee counts an action as due only since the controller has known of the pod, so that a start is no cause for alarm.
func (o own) Foresee(facts policy.Facts, now time.Time) (policy.Decision, policy.Facts) {
	d := policy.Foresee(facts, o.setup, now)
	if d.Due.Before(facts.Seen) && !d.Observed() {
		d.Due = facts.Seen
	}
	return d, facts
}

func (o own) Instance(string) (id string, known bool) {
	return o.setup.Argo.InstanceID, o.setup.Doubt == ""
}

func (o own) Serves(facts policy.Facts) bool {
	return (facts.Namespace == nil || facts.Namespace.Selected) && ForInstance(facts.Workflow, o.setup.Argo.InstanceID)
}

// ForInstance is true also for a workflow that no controller has taken: its ID may be a mistake.
func ForInstance(w *argo.Workflow, id string) bool {
	return w.Instance == id || (w.Course != nil && !w.Course.Taken && w.Fault == "")
}
