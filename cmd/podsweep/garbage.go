package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// By default Go lets garbage grow as large as what is in use, which doubles the memory for a large cache of pods.
// A low GOGC would prevent that, but have a small cache collected all the time.
const (
	garbageBytes       = 32 << 20
	leastGCPercent     = 15
	defaultGCPercent   = 100
	garbageCheckPeriod = time.Second
)

// boundGarbage lowers GOGC as the cache grows, unless the operator has set it.
func boundGarbage(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	wait.Until(func() {
		metrics.Read(live)
		debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	}, garbageCheckPeriod, ctx.Done())
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageBytes/max(liveBytes, 1), leastGCPercent), defaultGCPercent))
}
