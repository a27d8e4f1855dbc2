package settings

import "slices"

// Mode says whether a kind of action is taken, only reported, or not considered.
type Mode string

// The modes. Any other value, the zero one too, acts as Off.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe"
	Off     Mode = "off"
)

// On reports whether actions are at least considered.
func (m Mode) On() bool { return m == Enforce || m == Observe }

// AtMost returns the milder of the two. An empty limit is none.
func (m Mode) AtMost(limit Mode) Mode {
	order := []Mode{Off, Observe, Enforce}
	if limit != "" && slices.Index(order, limit) < slices.Index(order, m) {
		return limit
	}
	return m
}

// Observing returns the settings with whatever they enforce only observed.
func (p Policy) Observing() Policy {
	p.Stop, p.GC = p.Stop.AtMost(Observe), p.GC.AtMost(Observe)
	return p
}

// Writes is false when everything is only observed or off.
func (p Policy) Writes() bool { return p.Stop == Enforce || p.GC == Enforce }
