package deletion

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func TestAShorterGraceEndsByTheAPIServersClock(t *testing.T) {
	for name, behind := range map[string]time.Duration{"the clocks agree": 0, "the local one is ahead": time.Hour, "the local one is behind": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &fakeCluster{pod: runningPod(), behind: behind, kubeletBusy: true}
				// The first delete came 10 s ago.
				c.pod.DeletionTimestamp, c.pod.DeletionGracePeriodSeconds = &metav1.Time{Time: c.now().Add(290 * time.Second)}, ptr.To[int64](300)

				result := c.run(t, Request{Grace: ptr.To(30 * time.Second)})

				assert.Equal(t, Deleted, result.Outcome, result.Detail)
				assert.Equal(t, []time.Duration{21 * time.Second}, c.kills, "the 20 s that are left, and one for the rounding")
			})
		})
	}
}

func TestAForceExecsOnlyWhenTheKubeletHasHadItsChance(t *testing.T) {
	for name, test := range map[string]struct {
		kubeletBusy, nodeStalls bool
		timeout                 time.Duration
		kills                   []time.Duration
	}{
		"a kubelet that sends KILL needs no exec": {},
		"one that is busy gets 5 s":               {kubeletBusy: true, kills: []time.Duration{5 * time.Second}},
		"or less under a short timeout":           {kubeletBusy: true, timeout: 6 * time.Second, kills: []time.Duration{time.Second}},
		"a stalled read of the node adds nothing": {kubeletBusy: true, nodeStalls: true, kills: []time.Duration{5 * time.Second}},
		"nor does it use up a short timeout":      {kubeletBusy: true, nodeStalls: true, timeout: 6 * time.Second, kills: []time.Duration{time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &fakeCluster{pod: runningPod(), kubeletBusy: test.kubeletBusy, nodeStalls: test.nodeStalls}

				result := c.run(t, Request{Force: true, Timeout: test.timeout})

				assert.Equal(t, Deleted, result.Outcome, result.Detail)
				assert.Equal(t, ConfirmedGone, result.Processes)
				assert.Equal(t, test.kills, c.kills)
			})
		})
	}
}
