// Package stall remembers the paths on which execs time out, so that later stops need not wait as long there.
package stall

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/podsweep/podsweep/executor"
)

// everywhere names the path that all execs share.
const everywhere = ""

const (
	// nodesForEverywhere is how many nodes must stall, with no answer from any in between, for the fault to be put down to what they share.
	nodesForEverywhere = 3
	// probeInterval is how often one exec on a stalled path gets the whole timeout. Only that finds a path that is back, but slow.
	probeInterval = time.Minute
	// forgetAfter drops a node with no stops, which may be gone.
	forgetAfter = 10 * time.Minute
	// shortestWait leaves a healthy exec time enough, however low the timeout is set.
	shortestWait = time.Second
)

// BriefTimeout is the time that an exec gets on a stalled path, where others get timeout. By default it lets a short step end before Argo next looks.
func BriefTimeout(timeout time.Duration) time.Duration {
	return min(max(timeout/10, shortestWait), timeout)
}

// Paths is safe for concurrent use, and its zero value is ready. Losing it costs one timeout on each path.
type Paths struct {
	mu      sync.Mutex
	stalled map[string]*path
	// answered is when an exec last got through, on any node.
	answered time.Time
}

// path says when an exec last timed out there, and when one last had the whole timeout.
type path struct{ timedOut, probed time.Time }

// TimedOut reports whether an exec ran out of time for a cause outside podsweep.
func TimedOut(err error) bool {
	var failure *executor.Error
	return errors.As(err, &failure) && failure.TimedOut && failure.Stage != executor.StageThrottle
}

// answered is true if the node's container runtime has spoken.
func answered(err error) bool {
	var failure *executor.Error
	return err == nil || errors.As(err, &failure) && failure.Stage == executor.StageCommand && (failure.ExitCode != 0 || failure.Class == executor.Permanent)
}

// Note takes in how an exec on a node ended. Most failures say nothing of the path.
func (p *Paths) Note(node string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case answered(err):
		p.answered = time.Now()
		delete(p.stalled, node)
		delete(p.stalled, everywhere)
	case TimedOut(err) && node != everywhere:
		p.mark(node)
		inARow := 0
		for _, stalled := range p.current() {
			if stalled.timedOut.After(p.answered) {
				inARow++
			}
		}
		if inARow >= nodesForEverywhere {
			p.mark(everywhere)
		}
	}
}

func (p *Paths) mark(name string) {
	if p.stalled == nil {
		p.stalled = map[string]*path{}
	}
	if p.stalled[name] == nil {
		p.stalled[name] = &path{probed: time.Now()}
	}
	p.stalled[name].timedOut = time.Now()
}

func (p *Paths) current() map[string]*path {
	maps.DeleteFunc(p.stalled, func(_ string, stalled *path) bool { return time.Since(stalled.timedOut) > forgetAfter })
	return p.stalled
}

// Brief reports whether the next exec on a node is to get only the BriefTimeout.
func (p *Paths) Brief(node string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	paths := p.current()
	stalled := cmp.Or(paths[everywhere], paths[node])
	if stalled != nil && time.Since(stalled.probed) >= probeInterval {
		stalled.probed = time.Now()
		return false
	}
	return stalled != nil
}

// Stalled returns the paths that count as stalled: nodes by name, and everywhere.
func (p *Paths) Stalled() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.current()))
}
