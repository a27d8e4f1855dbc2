// Package winddown stops the Jobs and the child workflows that a workflow was waiting for when it was cut short.
// This file is the one door for writes to those. podsweep run and podsweep stop both use it.
package winddown

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

// parentFreshness is how long one read of the parent serves for its Jobs.
const parentFreshness = time.Second

// ErrParentChanged means that the plans have to be made again. It is no fault.
var ErrParentChanged = errors.New("the workflow has changed")

// Read returns a workflow with its steps, as it is now. Parent is nil if there is none of that name.
func Read(ctx context.Context, client *kube.Client, name types.NamespacedName) (aftermath.Case, error) {
	found, _, err := Cases(client, nil)(kube.Named(name.Namespace, name.Name)).List(ctx)
	if len(found) == 0 {
		return aftermath.Case{}, err
	}
	return found[0], nil
}

// Cases lists workflows with their steps. One that is not wanted comes with no Parent, and a nil wanted takes all.
func Cases(client *kube.Client, wanted func(*argo.Workflow) bool) func(kube.Query) kube.Source[aftermath.Case] {
	return func(query kube.Query) kube.Source[aftermath.Case] {
		return kube.Reduced(client, query, func(w *kube.Workflow, data json.RawMessage) aftermath.Case {
			if wanted != nil && !wanted(w.Workflow) {
				return aftermath.Case{}
			}
			return aftermath.NewCase(w.Workflow, data)
		})
	}
}

// Writer carries out the plans of one parent.
type Writer struct {
	client *kube.Client
	parent *argo.Workflow
	// confirmed is when the parent was last known to stand as the plans have it.
	confirmed time.Time
}

// NewWriter makes no request.
func NewWriter(client *kube.Client, parent *argo.Workflow) *Writer {
	return &Writer{client: client, parent: parent}
}

// confirm looks for a retry, which keeps the UID.
func (w *Writer) confirm(ctx context.Context) error {
	began, parent := time.Now(), w.parent
	live, err := w.client.RefreshWorkflow(ctx, parent.Namespace, parent.Name, &kube.Workflow{Workflow: parent})
	if err != nil {
		return err
	}
	if live == nil || live.UID != parent.UID || !live.Finished.Equal(parent.Finished) || live.Cut().IsZero() != parent.Cut().IsZero() {
		return ErrParentChanged
	}
	w.confirmed = began
	return nil
}

// Write carries out a plan, if neither the parent nor the object has changed since it was made. It returns false if the object is gone.
func (w *Writer) Write(ctx context.Context, p aftermath.Plan) (found bool, _ error) {
	// A Job can be resumed, but a child that is shut down stays so.
	if p.Action == aftermath.ShutDownChild || time.Since(w.confirmed) > parentFreshness {
		if err := w.confirm(ctx); err != nil {
			return false, err
		}
	}

	parent := w.parent
	var patch kube.OwnedPatch
	notes := map[string]*string{owned.Mark: ptr.To(string(parent.UID))}
	switch p.Action { //nolint:exhaustive // The other actions are on pods.
	case aftermath.SuspendJob:
		patch.Spec.Suspend = ptr.To(true)
	case aftermath.ResumeJob:
		patch.Spec.Suspend, notes[owned.Mark] = ptr.To(false), nil
	case aftermath.ShutDownChild:
		// The child's own children have their turn once it has ended, so what the parent has asked for has to pass to it.
		if patch.Spec.Shutdown = aftermath.ChildShutdown(parent); parent.Team != nil && parent.Team.StopOwned == team.Yes {
			notes[team.StopOwnedKey] = ptr.To("true")
		}
	default:
		return false, fmt.Errorf("action %q is unknown, which is a bug in podsweep", p.Action)
	}
	patch.Metadata.Annotations = notes
	return w.client.PatchOwned(ctx, p.Object, patch)
}
