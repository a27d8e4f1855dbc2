package policy

// Brake is the work that waits until a person resumes it.
type Brake struct {
	// Stop and GC each hold back one half of podsweep. GC also holds back the delete that stops a Pending pod.
	Stop, GC bool
	// Cap holds back the actions that are Capped.
	Cap bool
}

// Capped reports whether the action is a delete that Argo itself would not make, or fails a step that cannot start.
func (d Decision) Capped() bool {
	return d.Action == ForceDelete || (d.Action == Deadline && d.Reason == Unstartable) ||
		(d.Action == Delete && (d.Reason == Retention || d.Reason == WorkflowGone))
}

// apply turns a write into a wait. Reads go on, so that a decision can still be told.
func (b Brake) apply(d Decision) Decision {
	switch {
	case d.Action == None || d.Action.IsRead() || d.Observed:
		return d
	case (d.Stopping && b.Stop) || ((!d.Stopping || d.Action == Delete) && b.GC):
		return Decision{Reason: Paused, Containers: d.Containers, Then: d.Action, Stopping: d.Stopping}
	case b.Cap && d.Capped():
		return Decision{Reason: CapReached, Then: d.Action}
	}
	return d
}
