// Package team reads the podsweep/* labels and annotations with which a team sets how its own pods are cleaned up.
package team

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	// stopKey lowers the mode of stopping to `observe` or `off`. It cannot raise the operator's mode. Set it on a pod, a Workflow or a Namespace.
	stopKey = "podsweep/stop"
	// gcKey lowers the mode of pod GC to `observe` or `off`. It cannot raise the operator's mode. Set it on a pod, a Workflow or a Namespace.
	gcKey = "podsweep/gc"
	// keepKey spares pods every delete of podsweep's if it is `true`. Set it on a pod, a Workflow or a Namespace.
	// A `false` does not undo a `true` on the Workflow or the Namespace.
	keepKey = "podsweep/keep"
	// failKey fails a step that cannot start, after this period. Set it on a pod, a Workflow or a Namespace.
	failKey = "podsweep/fail-unstartable-after"
	// retainSucceededKey sets the retention period after a success; `0s` deletes at once. Set it on a pod, a Workflow or a Namespace.
	retainSucceededKey = "podsweep/retain-succeeded"
	// retainFailedKey sets the retention period after a failure; `0s` deletes at once. Set it on a pod, a Workflow or a Namespace.
	retainFailedKey = "podsweep/retain-failed"

	// StopOwnedKey has podsweep stop the Jobs and the child workflows that a workflow was waiting for when it was cut short, if it is `true`. Set it on a Workflow or a Namespace.
	// A `false` spares them, and also counts on the step's pod, the Job and the child.
	StopOwnedKey = "podsweep/stop-owned"

	letFinishName = "let-finish"
	nativeName    = "native"

	off     = "off"
	observe = "observe"
	// longestValue is far more than any valid value needs.
	longestValue = 64
	// mostNamed is how many unknown keys fit in an Event.
	mostNamed = 3
)

var (
	settingKeys = []string{keepKey, retainSucceededKey, retainFailedKey, gcKey, stopKey, failKey, StopOwnedKey}
	// podNames list containers, and are read by package sidecar. writtenNames are podsweep's own notes.
	podNames     = []string{letFinishName, nativeName}
	writtenNames = []string{"moved", "would-move"}
)

// Settings are what one Namespace, Workflow or pod asks for. What is not understood is here as the mildest choice.
type Settings struct {
	// Stop and GC are "observe", "off" or empty.
	Stop, GC                      string
	RetainSucceeded, RetainFailed Period
	FailUnstartable               Period
	Keep                          bool
	StopOwned                     Choice
	// KeepFault and Fault name what is not understood: that which counts as Keep, and the rest.
	KeepFault, Fault string
}

// Choice is a yes or a no that need not be given.
type Choice uint8

// The choices.
const (
	NotGiven Choice = iota
	No
	Yes
)

// Period is a duration that can be off.
type Period struct {
	Given, Off bool
	After      time.Duration
}

var never = Period{Given: true, Off: true}

// Read returns nil for a pod that asks for nothing. ignored are the labels that the operator selects by.
func Read(meta *metav1.ObjectMeta, ignored ...string) *Settings {
	s := read(entries(meta, ignored), podNames)
	if s != nil && s.StopOwned == Yes {
		s.StopOwned, s.Fault = NotGiven, strings.TrimSpace(s.Fault+" "+StopOwnedKey+" is true on a pod, where that has no effect: set it on the Workflow or the Namespace.")
	}
	return s
}

// ReadOwner is Read for a Workflow or a Namespace, where a key that lists containers has no effect.
func ReadOwner(meta *metav1.ObjectMeta, ignored ...string) *Settings {
	return read(entries(meta, ignored), nil)
}

func read(found []entry, readElsewhere []string) *Settings {
	if len(found) == 0 {
		return nil
	}
	r := &reader{entries: found}
	var s Settings
	s.Stop, s.GC = setting(r, stopKey, modes), setting(r, gcKey, modes)
	s.RetainSucceeded, s.RetainFailed = setting(r, retainSucceededKey, periods), setting(r, retainFailedKey, periods)
	s.FailUnstartable, s.StopOwned = setting(r, failKey, periods), setting(r, StopOwnedKey, choices)
	s.Fault = r.takeFaults()

	s.Keep = setting(r, keepKey, truths)
	r.unknown(&s, slices.Concat(settingKeys, writtenNames, readElsewhere))
	if s.KeepFault = r.takeFaults(); s == (Settings{}) {
		return nil
	}
	return ptr.To(s)
}

// Keeps is false for nil.
func (s *Settings) Keeps() bool { return s != nil && s.Keep }

// Retention returns the period for one outcome. It is not given for nil.
func (s *Settings) Retention(succeeded bool) Period {
	switch {
	case s == nil:
		return Period{}
	case succeeded:
		return s.RetainSucceeded
	}
	return s.RetainFailed
}

// form is the values that a key takes.
type form[T comparable] struct {
	parse func(string) (T, error)
	// mildest stands in for what does not parse, and mildestText is how it is written.
	mildest     T
	mildestText string
}

var (
	truths  = form[bool]{parseTruth, true, "true"}
	choices = form[Choice]{parseChoice, No, "false"}
	modes   = form[string]{parseMode, off, off}
	periods = form[Period]{parsePeriod, never, off}
)

// parseTruth is strict about a false, which lets pods go.
func parseTruth(value string) (bool, error) {
	if !isYes(value) && plain(value) != "false" {
		return false, errors.New("want true or false")
	}
	return isYes(value), nil
}

func parseChoice(value string) (Choice, error) {
	switch {
	case isYes(value):
		return Yes, nil
	case text.IsOff(value) || plain(value) == "no":
		return No, nil
	}
	return NotGiven, errors.New("want true or false")
}

func parseMode(value string) (string, error) {
	switch {
	case plain(value) == observe:
		return observe, nil
	case text.IsOff(value):
		return off, nil
	}
	return "", errors.New("want observe or off")
}

func parsePeriod(value string) (Period, error) {
	if text.IsOff(value) {
		return never, nil
	}
	after, err := text.ParsePeriod(value)
	if err != nil {
		return Period{}, fmt.Errorf("%w, or off", err)
	}
	return Period{Given: true, After: after}, nil
}

type reader struct {
	entries []entry
	faults  []string
}

func (r *reader) note(e entry, fault string) {
	r.faults = append(r.faults, fmt.Sprintf("%s is %q: %s.", e.key, text.Clip(e.value, longestValue), fault))
}

func (r *reader) takeFaults() string {
	faults := strings.Join(r.faults, " ")
	r.faults = nil
	return faults
}

// setting returns the zero value for a key that is not there.
func setting[T comparable](r *reader, key string, f form[T]) (value T) {
	var first *entry
	for i, e := range r.entries {
		if e.name != nameOf(key) {
			continue
		}
		parsed, err := f.parse(e.value)
		if err == nil && first != nil && parsed != value {
			err = fmt.Errorf("want one value, but %s is also set to %q", first.key, text.Clip(first.value, longestValue))
		}
		if err != nil {
			r.note(e, err.Error()+". It counts as "+f.mildestText)
			return f.mildest
		}
		first, value = &r.entries[i], parsed
	}
	return value
}

// unknown takes each key that is none of the known for whichever mild choice it may have meant.
func (r *reader) unknown(s *Settings, known []string) {
	named := 0
	for _, e := range r.entries {
		if slices.ContainsFunc(known, func(key string) bool { return nameOf(key) == e.name }) {
			continue
		}
		want := "want one of " + strings.Join(settingKeys, ", ")
		if slices.ContainsFunc(podNames, func(name string) bool { return nameOf(name) == e.name }) {
			want = "it counts only on a pod, so put it in the workflow's podMetadata"
		}
		s.Keep, s.FailUnstartable, s.StopOwned = true, never, No
		effect := keepKey + ": true"
		if name := e.key[strings.LastIndexByte(e.key, '/')+1:]; resembles(strings.TrimPrefix(squash(name), owner), stopKey, letFinishName) {
			s.Stop, effect = off, effect+" and "+stopKey+": off"
		}
		if named++; named <= mostNamed {
			r.note(e, "podsweep does not understand that key: "+want+". It counts as "+effect)
		}
	}
}
