package store

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// longestLag ends the wait for a newer version that never comes, as after a write that changed nothing.
const longestLag = time.Minute

// View is a copy of all that is known of one pod, and what the policy makes of it.
type View struct {
	policy.Facts
	Decision policy.Decision
	Claims   policy.Claims
	// ReadUnderWay is true if the workflow has been read live, and its nodes have yet to be decoded. The pod is touched then.
	ReadUnderWay bool
	// News is when the last of what a decision rests on became known, the pod itself aside.
	News  time.Time
	notes notes
}

// notes spare requests. Losing them loses nothing else.
type notes struct {
	// outdated is a version of the pod that is known to have been replaced.
	outdated      string
	outdatedSince time.Time
	// answers is nil for nearly all pods, and never changed once set.
	answers *answers
	failure error
	// ahead holds the times that lay in the future at the last look, and aheadSeen when the newest of them first did.
	ahead     []time.Time
	aheadSeen time.Time
}

// answers are what has been asked about one pod in particular.
type answers struct {
	hostRead         time.Time
	hostLost         bool
	complaint        argo.Complaint
	kubelet          policy.KubeletWord
	refusals         int
	refusal          error
	ruled            []string
	rulesRead        bool
	claiming         policy.Claiming
	taught           sidecar.Kinds
	ephemeralRefused string
}

func (n *notes) answer(change func(*answers)) {
	changed := ptr.Deref(n.answers, answers{})
	change(&changed)
	n.answers = &changed
}

func (t *tracked) notesToWrite() *notes {
	if t.notes == nil {
		t.notes = &notes{}
	}
	return t.notes
}

// View has nothing for a pod until the settings and its Namespace are known, and the workflows there have been listed.
func (s *Store) View(uid types.UID) (View, bool) {
	setup, known := s.Setup()
	v, found := s.facts(uid)
	if !known || !found {
		return View{}, false
	}
	now := time.Now()
	v.Decision, v.Claims = policy.Decide(v.Facts, setup, now), policy.DecideClaims(v.Facts, setup, now)
	return v, true
}

// Views returns that of each pod, in no order, once everything has been listed.
func (s *Store) Views() (views []View, complete bool) {
	if !s.Listed() {
		return nil, false
	}
	s.mu.Lock()
	uids := slices.Collect(maps.Keys(s.tracked))
	s.mu.Unlock()
	views = make([]View, 0, len(uids))
	for _, uid := range uids {
		if v, ok := s.View(uid); ok {
			views = append(views, v)
		}
	}
	return views, true
}

func (s *Store) facts(uid types.UID) (View, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.factsOf(s.tracked[uid])
}

// factsOf takes nil for a pod that is gone. The caller holds the lock.
func (s *Store) factsOf(t *tracked) (View, bool) {
	if t == nil || !s.watchesOf(t.pod.Namespace).listed {
		return View{}, false
	}
	// A Namespace that is yet to arrive may say to keep the pod.
	known := s.namespaceOf(t.pod.Namespace)
	if known.namespace == nil && !known.denied && s.scope.ReadsNamespaces() {
		return View{}, false
	}
	entry := s.workflows[WorkflowOf(t.pod)]
	n := ptr.Deref(t.notes, notes{})
	a := ptr.Deref(n.answers, answers{})
	facts := policy.Facts{
		Pod: t.pod, Seen: t.seen, WorkflowRead: entry.read,
		Namespace: known.namespace, NamespaceRead: known.read, NamespaceDenied: known.denied,
		HostRead: a.hostRead, HostLost: a.hostLost, Complaint: a.complaint, Kubelet: a.kubelet, Ruled: a.ruled, RulesRead: a.rulesRead,
		EphemeralRefused: a.ephemeralRefused,
	}
	if facts.Claiming = a.claiming.Seeing(facts); facts.Claiming != a.claiming {
		n.answer(func(a *answers) { a.claiming = facts.Claiming })
	}
	if entry.workflow != nil {
		facts.Workflow = entry.workflow.Workflow
	}
	now := time.Now()
	ahead := facts.Ahead(now)
	if slices.ContainsFunc(ahead, func(claimed time.Time) bool { return !slices.ContainsFunc(n.ahead, claimed.Equal) }) {
		n.aheadSeen = now
	}
	if n.ahead, facts.AheadSeen = ahead, n.aheadSeen; t.notes != nil || n.answers != nil || len(ahead) > 0 {
		*t.notesToWrite() = n
	}
	v := View{Facts: facts, News: t.seen, notes: n}
	if entry.news.After(v.News) {
		v.News = entry.news
	}
	if entry.workflow != nil && entry.workflow.Large() {
		entry.addNodes(&v)
	}
	return v, true
}

// Behind says how much longer to wait for a newer version of the pod that is on its way. Acting on this one would repeat a write.
func (v View) Behind() (wait time.Duration, behind bool) {
	wait = longestLag - time.Since(v.notes.outdatedSince)
	return wait, v.notes.outdated == v.Pod.ResourceVersion && wait > 0
}

// Outlook is the decision, unless its action keeps failing.
func (v View) Outlook() policy.Decision {
	d := v.Decision.AfterNamespace()
	if v.notes.failure != nil && d.Action != policy.None {
		d.Plan = d.Failing(v.notes.failure.Error())
	}
	return d
}

// NoteFailure keeps the error of work on the pod that keeps failing, or nil, and returns the view with it.
func (s *Store) NoteFailure(v View, failure error) View {
	if failure != nil || v.notes.failure != nil {
		s.note(v.Pod.UID, func(n *notes) { n.failure = failure })
	}
	v.notes.failure = failure
	return v
}

// NoteEphemeralRefused keeps this sweep from asking for an ephemeral container in the pod again.
func (s *Store) NoteEphemeralRefused(uid types.UID, why string) {
	s.answer(uid, func(a *answers) { a.ephemeralRefused = why })
}

// Teach says whether the pod has yet to teach this. Each does so once, so that a kind which was forgotten does not come straight back.
func (s *Store) Teach(uid types.UID, kind sidecar.Kind, habits sidecar.Habits) (news bool) {
	s.answer(uid, func(a *answers) {
		news = a.taught[kind].And(habits) != a.taught[kind]
		a.taught = a.taught.And(sidecar.Kinds{kind: habits})
	})
	return news
}

// MarkOutdated notes that the cluster has a newer version of the pod than the view.
func (s *Store) MarkOutdated(v View) {
	s.note(v.Pod.UID, func(n *notes) { n.outdated, n.outdatedSince = v.Pod.ResourceVersion, time.Now() })
}

func (s *Store) note(uid types.UID, change func(*notes)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tracked[uid]; t != nil {
		change(t.notesToWrite())
	}
}

func (s *Store) answer(uid types.UID, change func(*answers)) {
	s.note(uid, func(n *notes) { n.answer(change) })
}
