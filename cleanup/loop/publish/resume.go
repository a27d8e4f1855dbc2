package publish

import (
	"strings"
	"time"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// A resume holds for the settings that it was meant for. These say why a controller has not obeyed one.
const (
	otherSettings = "podsweep resume was for other settings than this controller has: check podsweep resume --dry-run, and resume again"
	inRollout     = "a resume came while a rollout was replacing this controller: resume again once that is over, or with --force"
)

// oneResume is how close two partial resumes have to be to count as one.
const oneResume = time.Hour

// judgeResume comes before the gate obeys data. The caller holds the lock.
func (p *Publisher) judgeResume(data map[string]string) {
	pause, owed := p.gate.Pause()
	lifted := pause.Without(state.ReadPause(data, pause)).Without(owed)
	var terms state.Terms
	if text.Clip(data[state.RequestedKey], state.MaxReasonBytes) != p.inForce.Confirmed {
		terms = state.ReadTerms(data)
	}
	last := p.inForce.Resumed
	switch {
	case !lifted.Any():
	case terms.Digest != "" && terms.Digest != p.digest:
		p.refuse(lifted, otherSettings)
		p.inForce.Refused = terms.Requested
	case state.Outdated(data, p.Self.Revision) && !terms.Force:
		p.refuse(lifted, inRollout)
		p.inForce.Refused = terms.Requested
	default:
		if last.Digest == p.digest && time.Since(last.At) < oneResume {
			lifted = lifted.And(state.PauseOf(last.Keys))
		}
		p.inForce.Resumed = state.Resumed{At: time.Now().UTC(), Digest: p.digest, Keys: state.Keys(lifted)}
	}
}

// The caller holds the lock.
func (p *Publisher) refuse(parts policy.Pause, why string) {
	p.log.WithField("reason", why).Warn("Staying paused")
	const wasFor = ". It was paused for: "
	if before := p.reason; before != "" && before != otherSettings && before != inRollout {
		if _, first, refusedBefore := strings.Cut(before, wasFor); refusedBefore {
			before = first
		}
		why += wasFor + before
	}
	p.insist(parts, why)
}

// insist pauses whatever the ConfigMap says, and has that stored like any other pause. The caller holds the lock.
func (p *Publisher) insist(parts policy.Pause, reason string) {
	p.reason, p.reasonOwed = text.Clip(reason, state.MaxReasonBytes), true
	p.gate.Insist(parts)
}

// readReason keeps the last one through a ConfigMap that has lost its keys. The caller holds the lock.
func (p *Publisher) readReason(data map[string]string) {
	pause, owed := p.gate.Pause()
	switch reason := text.Clip(data[state.ReasonKey], state.MaxReasonBytes); {
	case p.reasonOwed && owed.Any():
	case reason != "" || !pause.Any() || data[state.InForceKey] != "":
		p.reason, p.reasonOwed = reason, false
	}
}
