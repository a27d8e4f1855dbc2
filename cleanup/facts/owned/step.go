package owned

import (
	"cmp"
	"path"
	"strings"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podsweep/podsweep/cleanup/facts/team"
)

const (
	// skew is how far the clocks of Argo's controller, the kubelet and the API server are taken to differ.
	skew = 10 * time.Second
	// lateCreation is how long the pod of a step that Argo has failed may go on, and so still make its object.
	lateCreation = 2 * time.Minute
)

// Ending is how a step has ended.
type Ending uint8

// The endings.
const (
	Succeeded Ending = iota
	// Failed is by itself, and CutShort by its workflow's shutdown or deadline.
	Failed
	CutShort
)

// Step is a resource step that creates or applies an object. Argo does not record which object that was.
type Step struct {
	// Title is the name that Argo shows.
	Title             string
	Ending            Ending
	Started, Finished time.Time
	// Team is what the metadata of its pod asks for.
	Team *team.Settings
	Aim

	success, failure labels.Requirements
	// metFailure is true if its failureCondition has ended it.
	metFailure bool
}

// Aim is what a step's manifest says of its object. A * in a name stands for a variable that podsweep cannot fill in.
type Aim struct {
	// Kind is empty if the manifest cannot be read.
	Kind                          schema.GroupKind
	Namespace, Name, GenerateName string
	// Applies is true if another attempt would take up the same object.
	Applies bool
	// Owns is true if the object gets an owner.
	Owns bool
	// Waits is true if the step has a successCondition. With a failureCondition alone, it looks once and ends.
	Waits bool
}

// Unreadable reports whether the step may have made anything.
func (a Aim) Unreadable() bool { return a.Kind.Empty() }

// Literal returns the name, or else the generateName, unless it has a variable left in it.
func (a Aim) Literal() string {
	if name := cmp.Or(a.Name, a.GenerateName); !strings.Contains(name, "*") {
		return name
	}
	return ""
}

// Reaches reports whether the object can be in a namespace.
func (a Aim) Reaches(namespace string) bool { return a.Namespace == "" || fits(a.Namespace, namespace) }

// Fits reports whether the manifest can be that of the object.
func (a Aim) Fits(o *Object) bool {
	switch {
	case a.Unreadable():
		return true
	case a.Kind != o.Kind || !a.Reaches(o.Namespace):
		return false
	case a.Name != "":
		return fits(a.Name, o.Name)
	}
	return o.GenerateName != "" && fits(a.GenerateName, o.GenerateName)
}

func fits(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

// Compare orders steps by their starts.
func (s *Step) Compare(other *Step) int {
	return cmp.Or(s.Started.Compare(other.Started), cmp.Compare(s.Title, other.Title))
}

// MayHaveMade is false if the step's time or its outcome rules out an object that Fits its Aim.
func (s *Step) MayHaveMade(o *Object) bool {
	switch {
	case !s.livedAt(o):
		return false
	case s.Ending == Succeeded:
		return o.mayHaveMet(s.success, true)
	}
	return !s.metFailure || o.mayHaveMet(s.failure, false)
}

func (s *Step) livedAt(o *Object) bool {
	// An earlier attempt may have made what a step applies.
	if s.Applies && s.Name != "" && s.Literal() != "" {
		return true
	}
	margin := skew
	if s.Ending != Succeeded {
		margin = lateCreation
	}
	return !o.Created.Before(s.Started.Add(-skew)) && (s.Finished.IsZero() || !o.Created.After(s.Finished.Add(margin)))
}

// endingOf goes by the time too, since Argo's word for a shutdown lasts only until the pod's own exit replaces it. Only Terminate cuts an exit handler short.
func endingOf(node *nodeDocument, cut time.Time, shutdown wfv1.ShutdownStrategy) Ending {
	signalled := strings.Contains(node.Message, "shutdown with strategy") || strings.Contains(node.Message, "context canceled")
	exitHandler := strings.Contains(node.Name, ".onExit")
	switch {
	case node.Phase == wfv1.NodeSucceeded:
		return Succeeded
	case cut.IsZero() || node.metFailure() || (exitHandler && shutdown != wfv1.ShutdownStrategyTerminate):
		return Failed
	case signalled || (!exitHandler && !node.FinishedAt.Time.Before(cut.Add(-skew))):
		return CutShort
	}
	return Failed
}
