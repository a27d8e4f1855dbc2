//go:build e2e

package differential

import (
	"regexp"

	"github.com/stretchr/testify/assert"

	"github.com/podsweep/podsweep/test/testenv"
)

// watchVerdicts keeps podsweep status on a namespace, whether or not a podsweep serves it. It prints a sentence whenever a workflow's state changes.
func watchVerdicts(e *testenv.Env) *testenv.Process {
	return e.SpawnPodsweep(testenv.Options{Direct: true, Args: []string{"status", "--watch", "--argo-namespace", e.Namespace, "--state=stuck,waiting"}})
}

// checkNeverStuck fails the test if a workflow that has finished with nobody's help was called stuck on the way.
func (r *run) checkNeverStuck() {
	watch := r.stage.verdicts[r.env]
	assert.False(r.lab.t, watch.Exited(), "podsweep status has ended: %s", watch.Tail(3))
	if !r.outcome.phase.Completed() || r.endingAt.Load() != nil {
		return
	}
	said := regexp.MustCompile(`(?m)^Workflow `+r.name+` (?:has been|is) (\w+).*`).FindAllStringSubmatch(watch.Output(), -1)
	r.lab.finished.Add(1)
	r.lab.verdicts.Add(int32(len(said)))
	for _, sentence := range said {
		assert.NotEqual(r.lab.t, "stuck", sentence[1], "%s, in namespace %s, finished by itself: %s", r.trial, r.env.Namespace, sentence[0])
	}
}

// checkVerdictsWereRead fails a run in which checkNeverStuck could not have failed.
func (l *lab) checkVerdictsWereRead() {
	l.t.Logf("%d workflows finished by themselves, and podsweep status gave %d verdicts on them", l.finished.Load(), l.verdicts.Load())
	assert.Positive(l.t, l.verdicts.Load(), "podsweep status tells of some workflow")
}
