package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// eraseLine returns to the start of the line and clears it.
const eraseLine = "\r\x1b[K"

// progress prints results and notes as lines. On a terminal it also keeps a count below them.
type progress struct {
	*kubectlOptions
	verb           string
	stdout, stderr io.Writer
	// width returns the terminal's. It is nil if stderr is none.
	width func() int

	mu          sync.Mutex
	began       time.Time
	total, done int
	tick        *time.Timer
}

func newProgress(command *cobra.Command, options *kubectlOptions, verb string) *progress {
	p := &progress{kubectlOptions: options, verb: verb, stdout: command.OutOrStdout(), stderr: command.ErrOrStderr()}
	if terminalOf(p.stderr) != (terminal{}) {
		p.width = func() int { return terminalOf(p.stderr).width }
	}
	return p
}

func (p *progress) Begin(pods int) {
	p.redraw(func() { p.began, p.total = time.Now(), pods })
}

func (p *progress) Note(namespace, name, text string) {
	p.redraw(func() { say(p.stderr, "%s: %s", p.podLabel(namespace, name), text) })
}

// finish counts a pod, and prints what became of it unless that is empty or a document will tell of it.
func (p *progress) finish(pod, result string, ok bool) {
	p.redraw(func() {
		p.done++
		switch {
		case result == "":
		case !ok:
			say(p.stderr, "%s %s", pod, result)
		case p.output == asName:
			say(p.stdout, "%s", pod)
		case !p.output.structured():
			say(p.stdout, "%s %s", pod, result)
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
		fmt.Fprint(p.stderr, eraseLine)
	}
	change()
	if p.width == nil || p.done == p.total {
		return
	}
	text := fmt.Sprintf("%s: %d of %s done, %s", p.verb, p.done, count(p.total, "pod"), time.Since(p.began).Round(time.Second))
	// A line that wraps cannot be erased.
	if width := p.width(); width > 0 {
		text = text[:min(len(text), width-1)]
	}
	fmt.Fprint(p.stderr, text)
	p.tick = time.AfterFunc(time.Second, func() { p.redraw(func() {}) })
}
