package cleanup

import (
	"time"

	"github.com/podsweep/podsweep/cleanup/command/doctor"
	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/command/stop"
	"github.com/podsweep/podsweep/cleanup/config"
	"github.com/podsweep/podsweep/cleanup/loop/act"
	"github.com/podsweep/podsweep/cleanup/loop/control"
	"github.com/podsweep/podsweep/cleanup/loop/lead"
	"github.com/podsweep/podsweep/cleanup/text"
)

type (
	// Config says which pods a Controller serves, and how.
	Config = config.Config
	// ArgoConfig says where the settings of Argo's controller come from.
	ArgoConfig = config.Argo
	// StateConfig says where the ConfigMap is that holds the pause.
	StateConfig = config.State
	// DeleteCap limits the deletes that Argo itself would not make.
	DeleteCap = config.Cap
	// Lease names the Lease that replicas compete for.
	Lease = lead.Lease

	// Status is what podsweep makes of a set of pods at one moment.
	Status = status.Status
	// PodStatus is what podsweep will do next with a pod, when and why.
	PodStatus = status.Pod
	// Standing says how much attention a pod needs.
	Standing = status.Standing
	// Inquiry says which pods a Status is about, and whose answer it gives.
	Inquiry = status.Inquiry
	// Summary is a Status in figures.
	Summary = status.Summary
	// Figures are a Summary's for one namespace, or for all.
	Figures = status.Figures
	// HeldWorkflow is a workflow that waits for cleanup.
	HeldWorkflow = status.HeldWorkflow
	// Hang counts the pods that hang for one reason.
	Hang = status.Hang
	// Sidecar is a kind of sidecar that podsweep has met.
	Sidecar = status.Sidecar

	// StopResult is the end of one pod's stop.
	StopResult = stop.Result
	// StopOutcome is how the stop of a pod ended.
	StopOutcome = stop.Outcome
	// StoppedContainer says which step ended a container.
	StoppedContainer = stop.Container
	// StopProgress hears of a stop as it runs.
	StopProgress = stop.Progress

	// PauseRequest is a pause or a resume.
	PauseRequest = control.Request
	// PauseAnswer is the state of an install that has confirmed one.
	PauseAnswer = control.Answer

	// Finding is the result of one of Doctor's checks.
	Finding = doctor.Finding
	// Verdict is how a check came out.
	Verdict = doctor.Verdict
)

// The standings, from the most pressing to the least.
const (
	Stuck    = status.Stuck
	Overdue  = status.Overdue
	Due      = status.Due
	Paused   = status.Paused
	Observed = status.Observed
	Stopping = status.Stopping
	Planned  = status.Planned
	Waiting  = status.Waiting
	Idle     = status.Idle
)

// How Argo's own cleanup looks in a Summary.
const (
	Frozen         = status.Frozen
	MissingPods    = status.MissingPods
	NothingOverdue = status.NothingOverdue
)

// The outcomes of a stop.
const (
	Stopped        = stop.Stopped
	AlreadyStopped = stop.AlreadyStopped
	PodGone        = stop.PodGone
	NotStopped     = stop.NotStopped
	WouldStop      = stop.WouldStop
)

// The verdicts.
const (
	Pass = doctor.Pass
	Warn = doctor.Warn
	Fail = doctor.Fail
	Skip = doctor.Skip
)

// PermissionCheck is the Check of each finding about one permission.
const PermissionCheck = doctor.PermissionCheck

// LeavePatience is how long a Controller that is told to end spends on its claims, at most.
const LeavePatience = act.LeavePatience

// ErrStillWorking is the refusal of a stop that would cost a step its work.
var ErrStillWorking = stop.ErrStillWorking

// DefaultConfig serves every namespace, and enforces both stops and GC.
func DefaultConfig() Config { return config.Default() }

// Standings returns them all, from the most pressing to the least.
func Standings() []Standing { return status.Standings() }

// Printable escapes whatever in raw could move a terminal's cursor, start a new
// line or reorder what is shown. Use it on all text that comes from the cluster.
func Printable(raw string) string { return text.Printable(raw) }

// ParseDuration reads a duration as podsweep's flags and annotations do: as Go does, and with days, as in 1d12h.
func ParseDuration(raw string) (time.Duration, error) { return text.ParseDuration(raw) }

// IsOff reports whether a setting's value turns it off.
func IsOff(raw string) bool { return text.IsOff(raw) }

// FormatDuration writes what ParseDuration reads, and "off" for nil.
func FormatDuration(d *time.Duration) string { return text.Duration(d) }
