//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/apiproxy"
	"github.com/podsweep/podsweep/test/testenv"
)

// gcKiller picks writes at which their sender dies: before the server has the request, or before the sender has the reply.
type gcKiller struct {
	victim *testenv.Process
	due    chan struct{}
	kills  int

	mu     sync.Mutex
	random *rand.Rand
	spared int
}

// gcKillAtWrites lets fewer than within writes pass between two kills.
func gcKillAtWrites(victim *testenv.Process, writes apiproxy.Match, seed uint64, within int) *gcKiller {
	k := &gcKiller{victim: victim, due: make(chan struct{}), random: rand.New(rand.NewPCG(seed, 0))}
	victim.Proxy.On(writes, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		k.mu.Lock()
		kill, applied := k.spared == 0, k.random.IntN(2) == 0
		if k.spared--; kill {
			k.spared = 1 + k.random.IntN(within-1)
		}
		k.mu.Unlock()
		if !kill {
			forward.ServeHTTP(w, r)
			return
		}
		if applied {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		select {
		case k.due <- struct{}{}:
		case <-r.Context().Done():
		}
		apiproxy.Swallow(w, r, forward)
	})
	return k
}

func (k *gcKiller) strikeIfDue() {
	select {
	case <-k.due:
		k.kills++
		k.victim.Restart()
	default:
	}
}

func TestGCSurvivesSIGKILLOfPodsweepAndOfArgo(t *testing.T) {
	const seed, stepsEach = 1, 3
	e := parallel(t)
	e.Timeout = 10 * time.Minute
	argo := startArgoWithFinalizer(e)
	podsweep := e.StartPodsweep()
	killers := []*gcKiller{
		gcKillAtWrites(podsweep, podWrites, seed, 3),
		gcKillAtWrites(argo, func(r apiproxy.Request) bool { return podWrites(r) || apiproxy.Is("update", "workflows")(r) }, seed, 6),
	}
	strategies := []wfv1.PodGCStrategy{wfv1.PodGCOnPodCompletion, wfv1.PodGCOnWorkflowCompletion, wfv1.PodGCOnPodCompletion}
	for i, strategy := range strategies {
		e.Submit("testdata/gc/chain.yaml", testenv.Named(fmt.Sprint("chain-", i)), func(w *wfv1.Workflow) { w.Spec.PodGC.Strategy = strategy })
	}

	e.Await("the workflows to end and their pods to go", func() bool {
		for _, killer := range killers {
			killer.strikeIfDue()
		}
		for i := range strategies {
			if name := fmt.Sprint("chain-", i); !e.Workflow(name).Status.Phase.Completed() || len(e.WorkflowPods(name)) > 0 {
				return false
			}
		}
		return true
	})
	t.Logf("podsweep was killed %d times, and Argo %d times", killers[0].kills, killers[1].kills)
	assert.GreaterOrEqual(t, killers[0].kills, 4)
	assert.GreaterOrEqual(t, killers[1].kills, 3)

	for i := range strategies {
		workflow := e.AwaitPhase(fmt.Sprint("chain-", i), wfv1.WorkflowSucceeded)
		for step, want := range map[string]struct {
			phase wfv1.NodePhase
			trail string
		}{"first": {wfv1.NodeSucceeded, "-0"}, "failing": {wfv1.NodeFailed, "-0-3"}, "last": {wfv1.NodeSucceeded, "-0-3-0"}} {
			node := workflow.Status.Nodes.FindByDisplayName(step)
			require.NotNil(t, node, step)
			require.Equal(t, want.phase, node.Phase, "%s: %s", node.Name, node.Message)
			require.True(t, node.Outputs.HasParameters() && node.Outputs.HasLogs(), node.Name)
			assert.Equal(t, want.trail, node.Outputs.Parameters[0].Value.String())
			log, _ := e.Bucket.Object(node.Outputs.GetArtifactByName("main-logs").S3.Key)
			assert.True(t, strings.HasPrefix(string(log), want.trail), "%s logged %q", node.Name, log)
		}
	}
	// A step that ran again would have had a second pod.
	pods := map[string]bool{}
	for _, request := range podsweep.Proxy.Requests(podDeletes) {
		pods[string(*gcDeleteOptions(t, request).Preconditions.UID)] = true
	}
	assert.Len(t, pods, len(strategies)*stepsEach)
}
