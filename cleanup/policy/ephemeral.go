package policy

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// NoEphemeral is the entry in Learned.Unpatchable that also keeps ephemeral containers from a workflow's pods.
func NoEphemeral(workflow types.UID) types.UID { return workflow + "/ephemeral" }

// withoutKubelet is the rest of a stop that would go on to the kubelet, were that open. closed says why it is not.
// An ephemeral container gets one try at a TERM that exec could not deliver.
func (s situation) withoutKubelet(c argo.Container, closed Plan) Plan {
	record, fault := c.Stop, cmp.Or(c.Stop.EphemeralFault, s.EphemeralRefused)
	switch limit := record.Ephemeral.Add(s.Pod.Grace + kubeletSlack); {
	case record.Undeliverable == "" || s.Pod.SharesProcesses || s.setup.Unpatchable.Has(NoEphemeral(s.Pod.WorkflowUID)):
	case fault != "":
		closed.Detail += "; no ephemeral container could send TERM: " + fault
	case record.Ephemeral.IsZero():
		return Plan{Action: EphemeralTerm, Reason: TermUndeliverable, Detail: record.Undeliverable, Due: closed.Due}
	case s.now.Before(limit):
		return Plan{Reason: InGrace, Stage: stageGrace, Next: limit}
	default:
		closed.Detail += "; an ephemeral container did not end it"
	}

	d := s.lastResort(closed)
	if d.Stuck && s.mayTryPatch(c) {
		d.Action = KubeletStop
		d = s.at(record.Refused.Add(refusalRetry), d)
	}
	return s.retryTerm(c, d)
}
