package tell

import (
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// CapReached tells of a cap that is used up: in the log, and on the workflow of the first pod that has to wait.
func (r *Reporter) CapReached(pod *argo.Pod, d policy.Plan, tripped *gate.TrippedError) {
	held, resume := "all the deletes that Argo would not make", "podsweep resume --cap"
	if tripped.Team {
		held, resume = "the deletes that a team has asked for in its namespace", "podsweep resume --cap -n "+pod.Namespace
	}
	usedBy, limit := text.Some(tripped.UsedBy), r.gate.Limit().String()
	r.log.WithFields(logrus.Fields{"maxDeletes": limit, "usedBy": usedBy, "remedy": "check them with " + resume + " --dry-run, and run " + resume}).
		Warn("Reached --max-deletes, so paused " + held)

	warning := newWarning(pod, policy.Plan{Action: d.Action, Reason: policy.CapReached})
	warning.Subject = time.Now().String()
	warning.Message = fmt.Sprintf("The cap of %s deletes was used up in namespace %s. So %s wait for %s, and with them pod %s.", limit, usedBy, held, resume, pod.Name)
	e := warning.Event()
	e.InvolvedObject = workflowOf(pod)
	r.send(e)
}

// collectCaps gives each namespace that has used up a cap a series, for the alert to name.
func collectCaps(set setGauge, desc *prometheus.Desc, pause policy.Pause, sharedBy []string) {
	set(desc, 0, "shared", "")
	set(desc, 0, "team", "")
	if pause.Cap && len(sharedBy) == 0 {
		sharedBy = []string{otherTeams}
	}
	for namespace := range sets.New(sharedBy...) {
		if pause.Cap {
			set(desc, 1, "shared", namespace)
		}
	}
	teams := sets.List(pause.Teams)
	if len(teams) > mostTeams {
		teams = append(teams[:mostTeams], otherTeams)
	}
	for _, namespace := range teams {
		set(desc, 1, "team", namespace)
	}
}
