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
	// A command that ends in seconds trades more memory for time.
	serviceGarbage, commandGarbage = 32 << 20, 80 << 20

	leastGCPercent = 15
	mostGCPercent  = 400
)

// boundGarbage fits GOGC to the heap after each collection, unless the operator has set it.
func boundGarbage(garbageBytes uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64(), garbageBytes))
	// Nothing refers to this, so the next collection frees it.
	runtime.AddCleanup(new(*byte), boundGarbage, garbageBytes)
}

func gcPercent(liveBytes, garbageBytes uint64) int {
	return int(min(max(100*garbageBytes/max(liveBytes, 1), leastGCPercent), mostGCPercent))
}
