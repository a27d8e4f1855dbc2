package act

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/gate"
	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/loop/publish"
	"github.com/podsweep/podsweep/cleanup/loop/stall"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/store"
	"github.com/podsweep/podsweep/cleanup/loop/tell"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/execserver"
	"github.com/podsweep/podsweep/test/samples"
)

// rig is an actor before a server with one pod. It keeps each write and exec as a line.
type rig struct {
	*Actor
	pod corev1.Pod

	mu   sync.Mutex
	sent []string
	// answer changes the pod that a request is answered with, or refuses the request.
	answer func(r *http.Request, pod *corev1.Pod) *apierrors.StatusError
}

func newRig(t *testing.T, pod corev1.Pod, workflow string, gc settings.Mode) *rig {
	t.Helper()
	r := &rig{pod: pod, answer: func(*http.Request, *corev1.Pod) *apierrors.StatusError { return nil }}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/ns/pods/0", r.servePod)
	mux.HandleFunc("/api/v1/namespaces/ns/events", func(http.ResponseWriter, *http.Request) {})
	mux.Handle(execserver.Pattern, &execserver.Handler{Run: func(e execserver.Exec, _, _ io.Writer) error {
		r.note("exec " + e.Container)
		return nil
	}})
	r.Actor = newActor(t, gc, samples.API([]corev1.Pod{pod}, workflow, mux))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { r.Jobs.Run(t.Context()) })
	return r
}

// newActor returns once the store has its lists. The pool is not running.
func newActor(t *testing.T, gc settings.Mode, api http.Handler) *Actor {
	t.Helper()
	server := execserver.Start(t, api)
	sc := scope.Scope{Settings: settings.Default()}
	sc.GC, sc.Argo = gc, settings.Argo{InstanceID: ptr.To(""), DeleteDelay: ptr.To[time.Duration](0), DeleteGrace: ptr.To(7 * time.Second)}
	// The watch is silent, so a stop would wait in vain to see its claim.
	sc.Claims = false
	client, err := kube.New(server.Config(), 0, 0)
	require.NoError(t, err)
	exec, err := client.Executor(sc.Exec)
	require.NoError(t, err)
	log, _ := logtest.NewNullLogger()
	facts, jobs, metrics := store.New(client, sc, log, func(types.UID) {}), pool.New[pool.Key](1), tell.NewMetrics()
	stalls, door := &stall.Paths{}, gate.New(sc.MaxDeletes, log, func(policy.Pause) {})
	actor := &Actor{
		Client: client, Executor: exec, BriefExecutor: exec, Stalls: stalls,
		Store: facts, Jobs: jobs, Gate: door, Publisher: publish.New(client, sc, facts, door, nil, log), Report: tell.New(client, facts, jobs, stalls, door, metrics, log),
	}

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { facts.Follow(t.Context(), metrics.Watches) })
	require.Eventually(t, facts.Listed, time.Minute, time.Millisecond)
	return actor
}

func (r *rig) servePod(w http.ResponseWriter, request *http.Request) {
	pod := r.pod.DeepCopy()
	body, _ := io.ReadAll(request.Body)
	if request.Method != http.MethodGet {
		r.note(request.Method + " " + request.URL.Query().Get("dryRun") + strings.TrimSpace(string(body)))
	}
	if request.Method == http.MethodPatch {
		original, _ := json.Marshal(pod)
		patched, _ := strategicpatch.StrategicMergePatch(original, body, pod)
		pod = &corev1.Pod{}
		_ = json.Unmarshal(patched, pod)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal := r.answer(request, pod); refusal != nil {
		execserver.WriteStatus(w, refusal.Status())
		return
	}
	_ = json.NewEncoder(w).Encode(pod)
}

func (r *rig) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, line)
}

func (r *rig) answerWith(answer func(*http.Request, *corev1.Pod) *apierrors.StatusError) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// settled returns what has been sent, once the pool has no work.
func (r *rig) settled(t *testing.T) []string {
	t.Helper()
	require.Eventually(t, func() bool {
		return !slices.ContainsFunc(r.Jobs.Stats(), func(s pool.LaneStats) bool { return s.Queued+s.Working+s.Slow > 0 })
	}, time.Minute, time.Millisecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sent
}

func (r *rig) view() store.View {
	v, _ := r.Store.View(r.pod.UID)
	return v
}

// pause shuts the gate alone, as if the store had yet to hear of it.
func (r *rig) pause(pause policy.Pause) (drain func()) {
	data := state.Set(policy.Pause{Stop: true, GC: true, Cap: true}, false)
	maps.Copy(data, state.Set(pause, true))
	_, drain = r.Gate.Obey(data)
	return drain
}
