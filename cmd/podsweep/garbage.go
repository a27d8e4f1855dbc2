package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// By default Go lets garbage grow as large as what is in use. That doubles the memory for a large cache of pods,
// and has a small one collected so often that it takes a fifth of the CPU for a delete.
const (
	garbageBytes   = 32 << 20
	leastGCPercent = 15
	mostGCPercent  = 400
)

// boundGarbage fits GOGC to the heap after each collection, unless the operator has set it.
func boundGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	// Nothing refers to this, so the next collection frees it.
	runtime.AddCleanup(new(*byte), func(struct{}) { boundGarbage() }, struct{}{})
}

func gcPercent(liveBytes uint64) int {
	return int(min(max(100*garbageBytes/max(liveBytes, 1), leastGCPercent), mostGCPercent))
}
