package stop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/facts/team"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/winddown"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

const ownedInterval = 500 * time.Millisecond

// Left is the outcome for an object that a step meant to leave running.
const Left Outcome = "Left"

// ErrNotCut is in the error for a workflow that is still at work.
var ErrNotCut = errors.New("has not been stopped or terminated, and is not past its deadline")

// OwnedResult is the end of the stop of one Job or child workflow.
type OwnedResult struct {
	Namespace string    `json:"namespace"`
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Workflow is its parent.
	Workflow string        `json:"workflow"`
	Outcome  Outcome       `json:"outcome"`
	Action   policy.Action `json:"action,omitempty"`
	Reason   policy.Reason `json:"reason"`
	// Detail may hold text from the cluster.
	Detail string `json:"detail,omitempty"`

	Label string `json:"-"`
}

// OwnedProgress hears of a stop of what a workflow owns, as it runs.
type OwnedProgress interface {
	Note(text string)
	Done(OwnedResult)
}

// Owned stops what a workflow was waiting for when it was cut short, and what its children were, until their statuses confirm it or ctx ends.
func Owned(ctx context.Context, client *kube.Client, name types.NamespacedName, dryRun bool, progress OwnedProgress) ([]OwnedResult, error) {
	s := &ownedStop{client: client, dryRun: dryRun, progress: progress, taken: map[types.UID]bool{}}
	parent, err := s.awaitEnd(ctx, name)
	if err != nil {
		return nil, err
	}
	s.taken[parent.UID] = true
	for s.parents = []owned.Ref{parent.Object().Ref}; len(s.parents)+len(s.pending) > 0 && err == nil; {
		if err = s.round(ctx); err == nil && len(s.parents) == 0 && len(s.pending) > 0 {
			select {
			case <-ctx.Done():
				err = ctx.Err()
			case <-time.After(ownedInterval):
			}
		}
	}
	for _, p := range s.pending {
		s.end(p, NotStopped, fmt.Sprintf("it has been told to, but its status does not confirm it yet: %s", err))
	}
	return s.results, err
}

// ownedStop is the state of one call of Owned.
type ownedStop struct {
	client   *kube.Client
	dryRun   bool
	progress OwnedProgress

	// parents have ended, and are yet to be seen to.
	parents []owned.Ref
	// pending have been told to end.
	pending []ownedPlan
	results []OwnedResult
	// taken holds what is pending or has its result.
	taken map[types.UID]bool
}

type ownedPlan struct {
	aftermath.Plan
	parent string
}

// awaitEnd waits for the exit handlers, which may need what the workflow owns.
func (s *ownedStop) awaitEnd(ctx context.Context, name types.NamespacedName) (*argo.Workflow, error) {
	var w *kube.Workflow
	err := wait.PollUntilContextCancel(ctx, ownedInterval, true, func(ctx context.Context) (done bool, err error) {
		first := w == nil
		switch w, err = s.client.RefreshWorkflow(ctx, name.Namespace, name.Name, w); {
		case err != nil:
			return false, err
		case w == nil:
			return false, fmt.Errorf("workflow %s not found in namespace %s", name.Name, name.Namespace)
		case w.Fault != "":
			return false, fmt.Errorf("workflow %s cannot be read: %s", name.Name, w.Fault)
		case w.Completed():
			return true, nil
		case !w.Shutdown.Enabled() && (w.Deadline.IsZero() || time.Now().Before(w.Deadline)):
			return false, fmt.Errorf("workflow %s %w", name.Name, ErrNotCut)
		case first:
			s.progress.Note("Waiting for workflow " + name.Name + " to end, as its exit handlers may need what it owns.")
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return nil, fmt.Errorf("gave up waiting for workflow %s to end: see podsweep status wf/%[1]s", name.Name)
	} else if err != nil {
		return nil, err
	}
	return w.Workflow, nil
}

func (s *ownedStop) round(ctx context.Context) error {
	parents := s.parents
	s.parents = nil
	if err := s.seeTo(ctx, parents); err != nil {
		return err
	}
	return s.confirm(ctx)
}

// seeTo reads the namespace's Jobs and workflows once for all the parents.
func (s *ownedStop) seeTo(ctx context.Context, parents []owned.Ref) error {
	var cases []aftermath.Case
	for _, parent := range parents {
		c, err := winddown.Read(ctx, s.client, parent.NamespacedName)
		if err != nil {
			return err
		}
		if c.Parent == nil || c.Parent.UID != parent.UID || !c.Parent.Completed() {
			s.progress.Note("Workflow " + parent.Name + " has been deleted or retried meanwhile.")
			continue
		}
		for _, note := range c.Loose() {
			s.progress.Note(note)
		}
		if len(c.Steps) > 0 || c.StepsFault != nil {
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		return nil
	}
	index, namespace, err := s.readNamespace(ctx, cases)
	for i := 0; i < len(cases) && err == nil; i++ {
		cases[i].Namespace, cases[i].Demanded = namespace, true
		err = s.carryOut(ctx, cases[i], index)
	}
	return err
}

// readNamespace asks for Jobs only if a step may have made one.
func (s *ownedStop) readNamespace(ctx context.Context, cases []aftermath.Case) (*aftermath.Index, *team.Namespace, error) {
	index, query := aftermath.NewIndex(), kube.Query{Namespace: cases[0].Parent.Namespace}
	sources := []kube.Source[*owned.Object]{s.client.WorkflowObjects(query)}
	if slices.ContainsFunc(cases, func(c aftermath.Case) bool {
		return c.StepsFault != nil || slices.ContainsFunc(c.Steps, func(step *owned.Step) bool { return step.Unreadable() || step.Kind == owned.JobKind })
	}) {
		sources = append(sources, s.client.Jobs(query))
	}
	for _, source := range sources {
		objects, _, err := source.List(ctx)
		if err != nil {
			return nil, nil, err
		}
		index.Add(objects...)
	}
	namespace, err := s.client.GetNamespace(ctx, query.Namespace)
	if apierrors.IsForbidden(err) {
		s.progress.Note("Assumed that the Namespace does not say podsweep/keep, as you may not read it.")
		return index, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	return index, &team.Namespace{Team: team.ReadOwner(&namespace.ObjectMeta)}, nil
}
