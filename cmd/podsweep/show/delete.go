package show

import (
	"fmt"

	"github.com/podsweep/podsweep/cleanup/command/deletion"
)

// The flags that override the guards of podsweep delete.
const (
	EvenIfUnrecorded = "even-if-unrecorded"
	EvenIfKept       = "even-if-kept"
)

// DeleteProgress returns what hears of a delete. A pod that is not found is not mentioned if that counts as success.
func DeleteProgress(o Output, succeeded func(deletion.Result) bool) deletion.Progress {
	return deleteProgress{newProgress(o, "Deleting"), succeeded}
}

type deleteProgress struct {
	*progress
	succeeded func(deletion.Result) bool
}

func (p deleteProgress) Done(result deletion.Result) {
	line := deleteText(result) + p.wideSuffix(result.UID, result.Node)
	if result.Outcome == deletion.NotFound && p.succeeded(result) {
		line = ""
	}
	p.finish(p.podLabel(result.Namespace, result.Name), line, p.succeeded(result))
}

func deleteText(result deletion.Result) string {
	processes := map[deletion.Processes]string{
		deletion.ConfirmedGone: "; processes confirmed gone", deletion.Unconfirmed: "; processes NOT confirmed gone",
	}[result.Processes]
	switch result.Outcome {
	case deletion.WouldDelete:
		return "deleted (dry run)"
	case deletion.NotFound:
		return "not found in namespace " + result.Namespace
	case deletion.Refused:
		override := EvenIfUnrecorded
		if result.Kept {
			override = EvenIfKept
		}
		return fmt.Sprintf("refused: %s: pass --%s to delete it anyway", result.Detail, override)
	case deletion.Failed:
		return "not deleted: " + result.Detail + processes
	case deletion.Remains:
		return "is still there: " + result.Detail + processes
	case deletion.Deleted:
	}
	if result.Detail != "" {
		processes += ": " + result.Detail
	}
	return "deleted" + processes
}
