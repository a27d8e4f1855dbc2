package store

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// Setup returns the one in force. Until it is known, no decision may rest on it.
func (s *Store) Setup() (setup policy.Setup, known bool) {
	s.setupMu.Lock()
	setup = s.setup
	s.setupMu.Unlock()
	answer, known := s.argo.Get()
	setup.Argo, setup.Doubt = answer.Argo, cmp.Or(answer.Doubt, setup.Doubt)
	return setup, known
}

func (s *Store) changeSetup(change func(*policy.Setup)) {
	s.setupMu.Lock()
	defer s.setupMu.Unlock()
	change(&s.setup)
}

// SetPause has every pod decided on again, under a pause or after it.
func (s *Store) SetPause(pause policy.Pause) {
	s.changeSetup(func(setup *policy.Setup) { setup.Pause = pause })
	s.touchAll()
}

// SetUnclaiming does the same while all claims are to be given back.
func (s *Store) SetUnclaiming(on bool) {
	s.changeSetup(func(setup *policy.Setup) { setup.Unclaiming = on })
	s.touchAll()
}

// SetUnpatchable does the same for the workflows whose pods may get no image patch, beside those of the scope.
func (s *Store) SetUnpatchable(workflows sets.Set[types.UID]) {
	s.changeSetup(func(setup *policy.Setup) { setup.Unpatchable = workflows.Union(s.scope.Learned.Unpatchable) })
	s.touchAll()
}

// SetKinds has only the pods of the namespaces with news decided on again, since any team can make news.
func (s *Store) SetKinds(kinds sidecar.Kinds) {
	var before sidecar.Kinds
	s.changeSetup(func(setup *policy.Setup) { before, setup.Kinds = setup.Kinds, kinds.And(s.scope.Learned.Kinds) })
	changed := sets.New[string]()
	for _, side := range []sidecar.Kinds{before, kinds} {
		for kind := range side {
			if before[kind] != kinds[kind] {
				changed.Insert(kind.Namespace)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touchWhere(changed.Has)
}
