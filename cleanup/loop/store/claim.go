package store

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// NoteClaim notes that a request for a claim has just ended.
func (s *Store) NoteClaim(uid types.UID, failed bool) {
	s.answer(uid, func(a *answers) {
		a.claiming.Sent, a.claiming.GaveBack, a.claiming.Uploader = time.Now(), false, policy.UploaderUnasked
		if a.claiming.Failures++; !failed {
			a.claiming.Failures = 0
		}
	})
}

// NoteUploader notes what a probe has found.
func (s *Store) NoteUploader(uid types.UID, found policy.Uploader) {
	s.answer(uid, func(a *answers) { a.claiming.Uploader = found })
}

// NoteGiveBack notes that all claims were given back.
func (s *Store) NoteGiveBack(uid types.UID) {
	s.answer(uid, func(a *answers) { a.claiming.GaveBack = true })
}

// Claimed returns the pods whose claims this sweep has to settle at its end.
func (s *Store) Claimed() (pods []*argo.Pod) {
	setup, _ := s.Setup()
	if setup.Stop != settings.Enforce {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tracked {
		if v, known := s.factsOf(t); known && policy.AnswersForClaims(v.Facts, setup) {
			pods = append(pods, t.pod)
		}
	}
	return pods
}
