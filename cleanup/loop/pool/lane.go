package pool

import "time"

const (
	// A call gives up its worker after this long. It is short because each stalled
	// one costs a worker that much: the time to get past n execs is n * slowExec / workers.
	slowExec    = 150 * time.Millisecond
	slowRequest = 250 * time.Millisecond

	// routineLatency is how long routine calls may take before fewer of them run at once. Calls
	// that queue inside a busy API server add little to the rate, and a stop cannot pass them there.
	routineLatency = 70 * time.Millisecond

	// callsPerWorker sizes the allowance for calls in flight, slow ones included.
	callsPerWorker = 32
)

// rank orders jobs: urgent work before the rest, and in each, first attempts before retries.
type rank int

const (
	urgentFirst rank = iota
	urgentRetry
	routineFirst
	routineRetry
	rankCount
)

func (t *task) rank() rank {
	r := routineFirst
	if t.Urgent {
		r = urgentFirst
	}
	if t.Failures > 0 {
		r++
	}
	return r
}

// usage counts calls in flight, and those of them that still hold a worker.
type usage struct{ workers, calls int }

func (u usage) below(limit usage) bool { return u.workers < limit.workers && u.calls < limit.calls }

// lane holds the jobs that are ready to run, and the limits on starting them.
type lane struct {
	slowAfter time.Duration
	limit     usage
	// lesserLimit leaves room that only urgent first attempts may use.
	lesserLimit usage
	// routineWorkers moves between fewestRoutine and lesserLimit.
	routineWorkers, fewestRoutine int
	nodeLimit                     usage
	throttle                      throttle

	used   usage
	byNode map[string]usage
	queues [rankCount]queue
	queued int
}

func newLane(size, workers int, slowAfter time.Duration) lane {
	calls, fewest := size*callsPerWorker, max(size/4, 1)
	return lane{
		slowAfter:      slowAfter,
		limit:          usage{workers, calls},
		lesserLimit:    usage{workers - workers/4, calls - calls/4},
		routineWorkers: fewest,
		fewestRoutine:  fewest,
		nodeLimit:      usage{workers - workers/2, calls / 4},
		byNode:         map[string]usage{},
	}
}

func (l *lane) limitOf(r rank) usage {
	switch r {
	case urgentFirst:
		return l.limit
	case urgentRetry:
		return l.lesserLimit
	case routineFirst, routineRetry, rankCount:
	}
	return usage{l.routineWorkers, l.throttle.calls(l.lesserLimit.calls)}
}

// pace takes in how long a routine call took. It settles where half of them take routineLatency.
func (l *lane) pace(took time.Duration) {
	if took <= routineLatency {
		l.routineWorkers = min(l.routineWorkers+1, l.lesserLimit.workers)
	} else {
		l.routineWorkers = max(l.routineWorkers-1, l.fewestRoutine)
	}
}

func (l *lane) push(t *task) {
	l.queues[t.rank()].push(t)
	l.queued++
}

// take returns the next job that may start, counted as started, or nil.
func (l *lane) take() *task {
	for r := range rankCount {
		if !l.used.below(l.limitOf(r)) {
			return nil
		}
		if t := l.queues[r].pop(l.hasRoom); t != nil {
			l.queued--
			l.count(t.Node, usage{workers: 1, calls: 1})
			return t
		}
	}
	return nil
}

func (l *lane) hasRoom(node string) bool { return node == "" || l.byNode[node].below(l.nodeLimit) }

func (l *lane) freeWorker(node string) { l.count(node, usage{workers: -1}) }

func (l *lane) finish(node string) { l.count(node, usage{calls: -1}) }

func (l *lane) count(node string, change usage) {
	l.used = usage{l.used.workers + change.workers, l.used.calls + change.calls}
	u := l.byNode[node]
	u = usage{u.workers + change.workers, u.calls + change.calls}
	if u == (usage{}) {
		delete(l.byNode, node)
		return
	}
	l.byNode[node] = u
}
