package show

import (
	"fmt"
	"sync"
	"time"
)

// eraseLine returns to the start of the line and clears it.
const eraseLine = "\r\x1b[K"

// progress prints results and notes as lines. On a terminal it also keeps a count below them.
type progress struct {
	Output
	verb string
	// width returns the terminal's. It is nil if stderr is none.
	width func() int

	mu          sync.Mutex
	began       time.Time
	total, done int
	tick        *time.Timer
}

func newProgress(o Output, verb string) *progress {
	p := &progress{Output: o, verb: verb}
	if terminalOf(p.Stderr) != (terminal{}) {
		p.width = func() int { return terminalOf(p.Stderr).width }
	}
	return p
}

func (p *progress) Begin(pods int) {
	p.redraw(func() { p.began, p.total = time.Now(), pods })
}

func (p *progress) Note(namespace, name, text string) {
	p.redraw(func() { Say(p.Stderr, "%s: %s", p.podLabel(namespace, name), text) })
}

// finish counts a pod, and prints what became of it unless that is empty or a document will tell of it.
func (p *progress) finish(pod, result string, ok bool) {
	p.redraw(func() {
		p.done++
		switch {
		case result == "":
		case !ok:
			Say(p.Stderr, "%s %s", pod, result)
		case p.Format == AsName:
			Say(p.Stdout, "%s", pod)
		case !p.Format.Structured():
			Say(p.Stdout, "%s %s", pod, result)
		}
	})
}

// redraw takes the count off the screen while change runs. It stays off once every pod is done.
func (p *progress) redraw(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tick != nil {
		p.tick.Stop()
		p.tick = nil
		fmt.Fprint(p.Stderr, eraseLine)
	}
	change()
	if p.width == nil || p.done == p.total {
		return
	}
	text := fmt.Sprintf("%s: %d of %s done, %s", p.verb, p.done, Count(p.total, "pod"), time.Since(p.began).Round(time.Second))
	// A line that wraps cannot be erased.
	if width := p.width(); width > 0 {
		text = text[:min(len(text), width-1)]
	}
	fmt.Fprint(p.Stderr, text)
	p.tick = time.AfterFunc(time.Second, func() { p.redraw(func() {}) })
}
