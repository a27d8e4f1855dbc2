package act

import (
	"context"
	"net/http"
	"path"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/test/execserver"
	"github.com/podsweep/podsweep/test/samples"
)

func TestABacklogWaitsOutsideThePoolAndPassesWritesThatKeepFailing(t *testing.T) {
	const failing, count = window, window + 20
	var pods []corev1.Pod
	for i := range count {
		pod := finishedPod()
		pod.Name, pod.UID = strconv.Itoa(i), types.UID(strconv.Itoa(i))
		pods = append(pods, pod)
	}
	var mu sync.Mutex
	deletes := map[int]int{}
	a := newActor(t, settings.Enforce, samples.API(pods, completed+podGC, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(path.Base(r.URL.Path))
		mu.Lock()
		defer mu.Unlock()
		if deletes[i]++; i < failing {
			execserver.WriteStatus(w, apierrors.NewBadRequest("denied").Status())
		}
	})))
	submitAll := func() {
		for _, pod := range pods {
			v, _ := a.Store.View(pod.UID)
			require.Equal(t, policy.Delete, v.Decision.Action)
			_ = a.Submit(v)
		}
	}
	submitAll()
	submitAll()
	assert.Equal(t, window, a.Jobs.Stats()[pool.API].Queued)
	assert.EqualValues(t, count-window, a.Report.Backlog.Load())
	a.queue("other", task{taskID: taskID{"gone", policy.Delete}})
	assert.Equal(t, window+1, a.Jobs.Stats()[pool.API].Queued, "each namespace has a window of its own")

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.Jobs.Run(ctx) })
	assert.Eventually(t, func() bool {
		a.backlog.mu.Lock()
		defer a.backlog.mu.Unlock()
		return len(a.backlog.lines) == 0
	}, time.Minute, time.Millisecond)
	assert.Positive(t, a.queue("ns", task{taskID: taskID{"0", policy.Delete}}).Failures)
	cancel()
	running.Wait()

	assert.Zero(t, a.Report.Backlog.Load())
	mu.Lock()
	defer mu.Unlock()
	for i := failing; i < count; i++ {
		assert.Equal(t, 1, deletes[i], "pod %d", i)
	}
}
