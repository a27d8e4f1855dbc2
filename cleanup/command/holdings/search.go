package holdings

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/owned"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/winddown"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
)

// mostFaults is how many references that lead nowhere get a note.
const mostFaults = 5

// Search goes upwards from each running pod and each claim, since no object says what it owns.
type Search struct {
	client *kube.Client
	scope  scope.Scope

	mu sync.Mutex
	// shown is nil unless the caller lists the pods.
	shown map[types.UID]*argo.Holder
}

// NewSearch makes no request.
func NewSearch(client *kube.Client, sc scope.Scope) *Search {
	return &Search{client: client, scope: sc}
}

// SharedList returns a function for a caller that lists all the pods anyway, and will have shown it each of them before Find.
func (s *Search) SharedList() func(*corev1.Pod) {
	s.shown = map[types.UID]*argo.Holder{}
	return func(pod *corev1.Pod) {
		running := argo.ReadRunningPod(pod)
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.shown, pod.UID); running != nil {
			s.shown[pod.UID] = running
		}
	}
}

func (s *Search) pods(ctx context.Context) ([]*argo.Holder, error) {
	if s.shown == nil {
		return s.list(ctx, s.client.RunningPods)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.shown)), nil
}

func (s *Search) list(ctx context.Context, source func(kube.Query) kube.Source[*argo.Holder]) (all []*argo.Holder, _ error) {
	for _, namespace := range s.scope.Watched() {
		found, _, err := source(kube.Query{Namespace: namespace}).List(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(found, func(h *argo.Holder) bool { return h == nil || !s.scope.ServesNamespace(h.Namespace) })...)
	}
	return all, nil
}

// Question says whose holdings to find.
type Question struct {
	// Ended are the workflows to find them for. Known may have others too, which saves reading those.
	Ended, Known []*argo.Workflow
	// Named is true if the caller has asked about one workflow. Its steps are then read even if it holds nothing.
	Named bool
	// Judge adds the Namespace to a case, and returns the settings of the podsweep that serves it.
	Judge func(aftermath.Case) (aftermath.Case, policy.Setup)
}

// Find never fails: what it could not read is in the notes.
func (s *Search) Find(ctx context.Context, q Question) (_ *Holdings, notes []string) {
	h := &Holdings{Work: []Work{}, Claims: []Claim{}}
	if len(q.Ended) == 0 {
		return h, nil
	}
	missed := func(what string, err error) {
		if err != nil {
			h.Incomplete, notes = true, append(notes, fmt.Sprintf("%s cannot be read, so ended workflows may hold more than is shown: %s.", what, kube.ListFailure(err)))
		}
	}
	pods, err := s.pods(ctx)
	missed("Pods", err)
	claims, err := s.list(ctx, s.client.VolumeClaims)
	missed("Volume claims", err)

	index := aftermath.NewIndex()
	for _, w := range slices.Concat(q.Ended, q.Known) {
		index.Add(w.Object())
	}
	for _, failure := range readOwners(ctx, s.client, index, slices.Concat(pods, claims), q.Ended) {
		missed("Owners of kind "+failure.kinds, failure.err)
	}

	tracer, err := trace(ctx, s.client, index, slices.Concat(pods, claims), q.Ended)
	missed("Child workflows", err)
	now := time.Now()
	h.addClaims(tracer, claims, pods, now)

	below, holding := map[owned.Ref][]*argo.Holder{}, map[types.UID]*argo.Workflow{}
	for _, pod := range pods {
		if root := tracer.Trace(pod.Object); root.Workflow != nil && !ownPod(pod, root) {
			below[root.Top.Ref], holding[root.Workflow.UID] = append(below[root.Top.Ref], pod), root.Workflow
		}
	}
	for _, w := range q.Ended {
		if q.Named && !w.Cut().IsZero() {
			holding[w.UID] = w
		}
	}
	for _, c := range readCases(ctx, s.client, holding) {
		c, setup := q.Judge(c)
		for _, p := range c.Decide(index, setup) {
			// An object with two such owners is listed once.
			if pods := below[p.Object.Ref]; pods != nil && tracer.Trace(p.Object).Workflow.UID == c.Parent.UID {
				h.addWork(c.Parent, p, pods, now)
			}
		}
		if q.Named {
			notes = append(notes, c.Loose()...)
		}
	}
	h.sort()
	faults := sets.List(tracer.Faults)
	return h, append(notes, faults[:min(len(faults), mostFaults)]...)
}

// trace adds to the ended workflows those of their children that have ended too. What is below one is its own to answer for.
func trace(ctx context.Context, client *kube.Client, index *aftermath.Index, holders []*argo.Holder, ended []*argo.Workflow) (*aftermath.Tracer, error) {
	for asked := sets.New[types.NamespacedName](); ; {
		tracer, children := aftermath.NewTracer(index, ended), sets.New[types.NamespacedName]()
		for _, holder := range holders {
			top := tracer.Trace(holder.Object).Top
			if top != nil && top.Kind == owned.WorkflowKind && top.Ended && !asked.Has(top.NamespacedName) {
				children.Insert(top.NamespacedName)
			}
		}
		found, err := kube.Gather(ctx, children.UnsortedList(), client.Workflows)
		if len(children) == 0 || err != nil {
			return tracer, err
		}
		for _, w := range found {
			if children.Has(w.Object().NamespacedName) && w.Completed() {
				ended = append(slices.Clip(ended), w.Workflow)
			}
		}
		asked = asked.Union(children)
	}
}

// addClaims leaves out those of a child that is still at work.
func (h *Holdings) addClaims(tracer *aftermath.Tracer, claims, pods []*argo.Holder, now time.Time) {
	users := map[types.NamespacedName]string{}
	for _, pod := range pods {
		for _, name := range pod.Mounts {
			claim := types.NamespacedName{Namespace: pod.Namespace, Name: name}
			users[claim] = max(users[claim], pod.Name)
		}
	}
	for _, claim := range claims {
		if root := tracer.Trace(claim.Object); root.Workflow != nil && root.Top.Kind != owned.WorkflowKind {
			found := Claim{held(claim.Object, root.Workflow, now), claim.Bytes, users[claim.NamespacedName]}
			h.Claims, h.ClaimBytes = append(h.Claims, found), h.ClaimBytes+claim.Bytes
		}
	}
}

// ownPod is true for a leftover of the workflow itself, and for a pod at work on its artifacts.
func ownPod(pod *argo.Holder, root aftermath.Root) bool {
	return pod.ByArgo && (root.Top.Ref == pod.Ref || root.Top.Kind == owned.ArtifactGCTaskKind)
}

// readCases leaves out a workflow that has gone or been retried meanwhile.
func readCases(ctx context.Context, client *kube.Client, workflows map[types.UID]*argo.Workflow) (cases []aftermath.Case) {
	var names []types.NamespacedName
	for _, w := range workflows {
		names = append(names, w.Object().NamespacedName)
	}
	cases, err := kube.Gather(ctx, names, winddown.Cases(client, func(w *argo.Workflow) bool { return workflows[w.UID] != nil && w.Completed() }))
	if err == nil {
		return slices.DeleteFunc(cases, func(c aftermath.Case) bool { return c.Parent == nil })
	}
	cases = nil
	for _, w := range workflows {
		cases = append(cases, aftermath.Case{Parent: w, StepsFault: err})
	}
	return cases
}
