package why

import (
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
)

func TestALeftoverIsStuckOnlyWhenStockArgoHasHadItsTimeAndNobodyHasPaused(t *testing.T) {
	c := newCluster(t)
	c.add("w", func(f *flow) {
		pod := f.works("")
		pod.Grace, pod.Containers = 10*time.Minute, []argo.Container{
			{Name: "main", Role: argo.Main, State: argo.Exited, ExitedAt: epoch}, {Name: "proxy", State: argo.Running},
		}
	})
	c.setup.Claims = false
	c.now = epoch.Add(10*time.Minute + patience - 1)
	assert.Equal(t, Waiting, c.explain()["w"].State)
	c.now = epoch.Add(time.Hour)
	c.expect(t, map[string]string{"w": "Stuck NobodyCleansUp NobodyCleansUp"})
	assert.Equal(t, KindSidecar, c.explain()["w"].Root.Kind)
	c.setup.Pause.Stop = true
	c.expect(t, map[string]string{"w": "Waiting Paused Paused"})
}

// Kubernetes leaves no mark on the pods of a cluster node that says itself that it is not Ready.
func TestAClusterNodeThatSaysItIsNotReadyIsTheRoot(t *testing.T) {
	c := newCluster(t)
	c.add("w", func(f *flow) { f.works(".a"); f.works(".b") })
	c.hosts = []*argo.Host{{Name: "host", NotReady: c.now.Add(-time.Minute), Cause: "KubeletNotReady: PLEG is not healthy"}}
	c.expect(t, map[string]string{"w": "Waiting HostSilent HostSilent"})
	c.now = c.now.Add(5 * time.Minute)
	root := c.explain()["w"].Root
	assert.Equal(t, []string{"HostNotReady", "host"}, []string{string(root.Reason), root.Name})
	assert.Contains(t, root.Says, "(and 1 more)")
	assert.Contains(t, root.Detail, "PLEG")
	assert.False(t, root.ByPod, "no pod's Event tells of it")
}

func TestTheMarkOnAPodCountsOnlyUnlessItsClusterNodeIsReady(t *testing.T) {
	c := newCluster(t)
	c.add("w", func(f *flow) { f.works("").HeldBy = &argo.Holdup{Stage: argo.Unheard, Since: epoch} })
	c.expect(t, map[string]string{"w": "Stuck HostNotReady HostNotReady"})
	c.hosts = []*argo.Host{{Name: "host"}}
	c.expect(t, map[string]string{"w": working})
}

func TestAnAgentThatWasEvictedFromALostClusterNodeIsNotAtWork(t *testing.T) {
	c := newCluster(t)
	c.add("w", func(f *flow) {
		agent := f.works(".agent")
		agent.Kind, agent.DeleteBy = argo.AgentPod, epoch
		f.node(".call", wfv1.NodeStatus{Type: wfv1.NodeTypeHTTP, Phase: wfv1.NodePending})
	})
	c.hosts = []*argo.Host{{Name: "host", NotReady: epoch}}
	c.expect(t, map[string]string{"w": "Stuck HostNotReady HostNotReady"})
}

func TestAResourceThatNoClusterNodeHasIsFoundWithAnOlderScheduler(t *testing.T) {
	c := newCluster(t)
	for name, resource := range map[string]string{"cpu": "cpu", "gpu": "example.com/gpu"} {
		c.add(name, func(f *flow) {
			f.heldBy("", argo.Holdup{Stage: argo.Queued, Cause: "0/1 nodes are available: 1 Insufficient " + resource + ". preemption: no victims"})
		})
	}
	const queued = "Waiting Queued Queued"
	c.expect(t, map[string]string{"cpu": queued, "gpu": queued})
	c.hosts = []*argo.Host{{Name: "host", Has: []corev1.ResourceName{corev1.ResourceCPU}}}
	c.expect(t, map[string]string{"cpu": queued, "gpu": "Stuck Unschedulable Unschedulable"})
	c.now = epoch.Add(policy.LongStart - 1)
	c.expect(t, map[string]string{"cpu": queued, "gpu": queued})
}

func TestADaemonThatWasReadyOnceHoldsNothingUp(t *testing.T) {
	c := newCluster(t)
	c.add("w", func(f *flow) {
		daemon := f.works(".db")
		daemon.Daemon, daemon.HeldBy = true, &argo.Holdup{Stage: argo.Unready, Since: epoch}
		f.node(".approve", wfv1.NodeStatus{Type: wfv1.NodeTypeSuspend, Phase: wfv1.NodeRunning})
	})
	c.add("full", func(f *flow) { f.Spec.Parallelism, f.works(".db").Daemon = ptr.To[int64](1), true })
	c.expect(t, map[string]string{"w": "Waiting Suspended Suspended", "full": "Stuck ParallelismUsedUp ParallelismUsedUp"})
}

func TestFinishedPodsFillAQuotaOnlyIfNothingWillDeleteThem(t *testing.T) {
	refused := func(f *flow) {
		f.node(".next", wfv1.NodeStatus{
			Type: wfv1.NodeTypePod, Phase: wfv1.NodePending,
			Message: `pods "x" is forbidden: exceeded quota: q, requested: count/pods=1, used: count/pods=2, limited: count/pods=2`,
		})
	}
	finish := func(f *flow, step string) {
		pod := f.works(step)
		pod.Phase, pod.Labels, pod.Containers[0].State = corev1.PodSucceeded, map[string]string{argo.CompletedLabel: "true"}, argo.Exited
	}
	c := newCluster(t)
	c.add("w", refused)
	c.add("busy", func(f *flow) { finish(f, ".a"); finish(f, ".b"); f.works(".c") })
	c.expect(t, map[string]string{"w": "Waiting CreationRefused CreationRefused", "busy": working})

	c = newCluster(t)
	c.add("w", refused)
	c.add("full", func(f *flow) { finish(f, ".a"); finish(f, ".b"); refused(f) })
	c.expect(t, map[string]string{"w": "Stuck QuotaFull QuotaFull", "full": "Stuck QuotaFull QuotaFull"})
	assert.Contains(t, c.explain()["w"].Root.Command, "workflow=full ")
}
