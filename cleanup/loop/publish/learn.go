package publish

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/loop/state"
)

// Learn adds to what is known of a kind, now and after a restart.
func (p *Publisher) Learn(kind sidecar.Kind, habits sidecar.Habits) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lessons.AddKind(kind, habits) {
		p.store.SetKinds(p.lessons.Kinds())
		p.wake()
	}
}

// StopPatching rules out the image patch for a workflow's pods, now and after a restart. It reports whether that is news.
func (p *Publisher) StopPatching(workflow types.UID) (news bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if news = p.lessons.AddUnpatchable(workflow); news {
		p.store.SetUnpatchable(p.lessons.Unpatchable())
		p.wake()
	}
	return news
}

// readLessons takes in someone else's change, after which what this controller last wrote may have to be written again.
// The caller holds the lock.
func (p *Publisher) readLessons(data map[string]string) {
	unpatchable, kinds := p.lessons.Read(data)
	if unpatchable {
		p.store.SetUnpatchable(p.lessons.Unpatchable())
		delete(p.written, state.UnpatchableKey)
	}
	if kinds {
		p.store.SetKinds(p.lessons.Kinds())
		delete(p.written, state.SidecarsKey)
	}
}
