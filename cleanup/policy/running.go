package policy

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
)

// These rules name the hangs of pods that run, and are of no use to their workflow. podsweep only reports them.

const (
	// An agent is stuck after agentRestarts, and is over it once it has run for agentSteady.
	agentRestarts = 2
	agentSteady   = 30 * time.Second
	// hostPatience is a minute more than Kubernetes waits by default before it evicts the pods of a cluster node.
	hostPatience = 6 * time.Minute
)

// overIt is true if what the pod's status shows no longer holds anything up. A daemon has to be Ready only once.
func (s situation) overIt() bool {
	held := s.Pod.HeldBy
	return (held.Stage == argo.Crashing && !held.Since.IsZero() && !s.now.Before(held.Since.Add(agentSteady))) ||
		(held.Stage == argo.Unready && (s.Workflow.Runs(s.Pod.NodeID) || s.Workflow.Offloaded))
}

func (s situation) unready() Plan {
	limit := s.Pod.HeldBy.Since.Add(LongStart)
	d := s.overdue(limit, DaemonStarting, DaemonNotReady)
	d.Detail = cmp.Or(s.Complaint.Probe, s.Pod.HeldBy.Cause)
	// Only the kubelet's Events have the probe's words.
	if d.Stuck && s.Complaint.Read.Before(limit) && !s.setup.NoDiagnosis {
		return Plan{Action: ReadEvents, Reason: DaemonStarting}
	}
	return d
}

func (s situation) crashing() Plan {
	held := s.Pod.HeldBy
	d := Plan{Reason: AgentRestarting}
	if held.Restarts >= agentRestarts {
		d = s.overdue(s.Pod.Created.Add(startPatience), AgentRestarting, AgentFailing)
	}
	if !held.Since.IsZero() {
		d.Next = earliest(d.Next, held.Since.Add(agentSteady))
	}
	d.Containers, d.Detail = []string{held.Container}, held.Cause
	d.Remedy = fmt.Sprintf("This shows why: kubectl logs -n %s %s -c %s", s.Pod.Namespace, s.Pod.Name, held.Container)
	return d
}

// OnLostHost is the plan of a pod whose cluster node has not been Ready since that time.
func OnLostHost(pod *argo.Pod, since, now time.Time) Plan {
	d := situation{now: now}.overdue(since.Add(hostPatience), HostSilent, HostNotReady)
	d.Detail = fmt.Sprintf("cluster node %s has not been Ready since %s", pod.Host, since.UTC().Format(time.RFC3339))
	if !d.Stuck {
		return d
	}
	// A pod that is deleted is an error to Argo, which its default policy does not retry. One that has failed is retried, once Argo
	// waits neither for its outputs nor for its uploader.
	var commands []string
	if mark := markComplete(pod); mark != "" && pod.Phase == corev1.PodRunning {
		commands = append(commands, mark)
	}
	commands = append(commands, fmt.Sprintf(`kubectl patch pod -n %s %s --subresource=status -p '{"metadata":{"uid":%q},"status":{"phase":"Failed","message":"its cluster node was lost","containerStatuses":null}}'`,
		pod.Namespace, pod.Name, pod.UID))
	d.Remedy = "Make sure that the machine is off, or the step may run twice at once. Then this fails the pod, and the step keeps its retries: " + strings.Join(commands, "; ")
	return d
}
