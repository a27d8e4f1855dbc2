// Package team reads the podsweep/* annotations with which a team sets how its own pods are cleaned up.
package team

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/internal/text"
)

const (
	// stopKey lowers the mode of stopping to `observe` or `off`. It cannot raise the operator's mode. Set it on a pod, a Workflow or a Namespace.
	stopKey = "podsweep/stop"
	// gcKey lowers the mode of pod GC to `observe` or `off`. It cannot raise the operator's mode. Set it on a pod, a Workflow or a Namespace.
	gcKey = "podsweep/gc"
	// keepKey spares pods every delete of podsweep's GC if it is `true`. Set it on a pod, a Workflow or a Namespace, as an annotation or a label.
	// A `false` does not undo a `true` on the Workflow or the Namespace.
	keepKey = "podsweep/keep"
	// failKey fails a step that cannot start, after this period. Set it on a pod, a Workflow or a Namespace.
	failKey = "podsweep/fail-unstartable-after"
	// retainSucceededKey sets the retention period after a success; `0s` deletes at once. Set it on a pod, a Workflow or a Namespace.
	retainSucceededKey = "podsweep/retain-succeeded"
	// retainFailedKey sets the retention period after a failure; `0s` deletes at once. Set it on a pod, a Workflow or a Namespace.
	retainFailedKey = "podsweep/retain-failed"

	off = "off"
	// longestValue is far more than any valid value needs.
	longestValue = 64
)

// Settings are what one Namespace, Workflow or pod asks for. A value that does not parse is here as the mildest choice.
type Settings struct {
	// Stop and GC are "observe", "off" or empty.
	Stop, GC                      string
	RetainSucceeded, RetainFailed Period
	FailUnstartable               Period
	Keep                          bool
	// KeepFault and Fault name the values that do not parse: that of Keep, and the others.
	KeepFault, Fault string
}

// Period is a duration that can be off.
type Period struct {
	Given, Off bool
	After      time.Duration
}

// Namespace is what podsweep keeps of a Namespace.
type Namespace struct {
	Name string
	UID  types.UID
	// Selected is false if its labels put it out of podsweep's scope.
	Selected bool
	Labels   labels.Set
	Team     *Settings
}

// ReadNamespace reduces a Namespace to its facts.
func ReadNamespace(namespace *corev1.Namespace, selector labels.Selector) *Namespace {
	return &Namespace{Name: namespace.Name, UID: namespace.UID, Selected: selector.Matches(labels.Set(namespace.Labels)), Labels: namespace.Labels, Team: Read(&namespace.ObjectMeta)}
}

// Equal is false if other is nil.
func (n *Namespace) Equal(other *Namespace) bool {
	return other != nil && n.UID == other.UID && maps.Equal(n.Labels, other.Labels) && ptr.Equal(n.Team, other.Team)
}

// Read returns nil for an object that asks for nothing.
func Read(meta *metav1.ObjectMeta) *Settings {
	r := reader{annotations: meta.Annotations}
	s := Settings{Keep: r.keep() || meta.Labels[keepKey] == "true"}
	s.KeepFault = r.takeFaults()
	s.Stop, s.GC = r.mode(stopKey), r.mode(gcKey)
	s.RetainSucceeded, s.RetainFailed = r.period(retainSucceededKey), r.period(retainFailedKey)
	s.FailUnstartable = r.period(failKey)
	if r.misspeltRetention() {
		// Otherwise a typo would leave the pods to a shorter period than the team meant.
		s.RetainSucceeded, s.RetainFailed = Period{Given: true, Off: true}, Period{Given: true, Off: true}
	}
	if s.Fault = r.takeFaults(); s == (Settings{}) {
		return nil
	}
	// With &s, every pod that asks for nothing would cost an allocation too.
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

type reader struct {
	annotations map[string]string
	faults      []string
}

func (r *reader) value(key string) (value string, given bool) {
	value, given = r.annotations[key]
	return strings.ToLower(strings.TrimSpace(value)), given
}

func (r *reader) reject(key, want, instead string) {
	r.faults = append(r.faults, fmt.Sprintf("%s is %q: want %s. It counts as %s.", key, text.Clip(r.annotations[key], longestValue), want, instead))
}

func (r *reader) takeFaults() string {
	faults := strings.Join(r.faults, " ")
	r.faults = nil
	return faults
}

func (r *reader) keep() bool {
	value, given := r.value(keepKey)
	if given && value != "true" && value != "false" {
		r.reject(keepKey, "true or false", "true")
	}
	return given && value != "false"
}

func (r *reader) mode(key string) string {
	switch value, given := r.value(key); {
	case !given:
		return ""
	case value == "observe":
		return "observe"
	case value != off:
		r.reject(key, "observe or off", off)
	}
	return off
}

func (r *reader) period(key string) Period {
	value, given := r.value(key)
	if !given || value == off {
		return Period{Given: given, Off: given}
	}
	after, err := text.ParseDuration(value)
	if err != nil {
		r.reject(key, "off, or a duration such as 0s, 12h or 7d", off)
	}
	return Period{Given: true, Off: err != nil, After: after}
}

func (r *reader) misspeltRetention() bool {
	var misspelt []string
	for key := range r.annotations {
		if strings.HasPrefix(key, "podsweep/retain") && key != retainSucceededKey && key != retainFailedKey {
			misspelt = append(misspelt, key)
		}
	}
	if len(misspelt) > 0 {
		r.faults = append(r.faults, fmt.Sprintf("%s is unknown: want %s or %s. Both count as off.", slices.Min(misspelt), retainSucceededKey, retainFailedKey))
	}
	return len(misspelt) > 0
}
