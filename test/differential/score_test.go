//go:build e2e

package differential

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"
)

// mostAtOnce bounds one trial's rounds under way, and so those that are wasted once a harm is proven.
const mostAtOnce = 8

// score plays trials for as long as the dockets ask for rounds, and fails the test for each harm as soon as it is proven.
type score struct {
	lab     *lab
	began   time.Time
	planned int
	trials  sync.WaitGroup

	mu sync.Mutex
	// dockets has one for each way but Argo alone.
	dockets []*docket
	// open trials are under way, and results are over.
	open, results  []*result
	runs, worse    int
	lostPatchedPod bool
}

// result is what has come of a trial. The score's lock guards it.
type result struct {
	trial
	// stock is the first run under Argo alone.
	stock    *run
	dossiers []*dossier
	// booked counts the rounds under way, for each dossier.
	booked []int
	// told has the dossiers that have failed the test.
	told          []bool
	rounds, begun int
	broken        bool
}

func newScore(l *lab, planned int) *score {
	s := &score{lab: l, began: time.Now(), planned: planned}
	perLead := roundsPerLead
	// A control checks the method of the full run, on fewer workflows.
	if *sample && *control == "" {
		perLead = sampleRoundsPerLead
	}
	for range l.ways[1:] {
		s.dockets = append(s.dockets, newDocket(perLead))
	}
	return s
}

// try returns once the trial's first round has started. It calls next, if there is one, with that round's run under Argo alone.
func (s *score) try(t trial, next func(stock *run)) {
	r := &result{trial: t, booked: make([]int, len(s.dockets)), told: make([]bool, len(s.dockets))}
	for _, d := range s.dockets {
		r.dossiers = append(r.dossiers, d.open(t))
	}
	done := make(chan struct{}, mostRounds)
	if !s.startRound(r, done) {
		return
	}
	s.trials.Go(func() {
		for playing := 1; ; playing-- {
			// Rounds are independent, so all that are owed run side by side.
			for s.startRound(r, done) {
				playing++
			}
			if playing == 0 {
				break
			}
			<-done
			if stock, then := s.firstStock(r), next; stock != nil && then != nil {
				s.trials.Go(func() { then(stock) })
				next = nil
			}
		}
		s.close(r)
	})
}

func (s *score) firstStock(r *result) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.stock
}

// calledOff ends the planted control once it has made its point.
func (s *score) calledOff() bool { return *control == plantedControl && s.worse > 0 }

// waysOwed lists the ways of the trial's next round, and is empty if it needs none. A way that is in no doubt sits reruns out.
func (s *score) waysOwed(r *result) (ways []int) {
	if r.broken || s.calledOff() {
		return nil
	}
	for i, d := range r.dossiers {
		if min(d.owed(), mostAtOnce) > r.booked[i] {
			ways = append(ways, i+1)
		}
	}
	if len(ways) == 0 && r.begun > 0 {
		return nil
	}
	return append([]int{0}, ways...)
}

// startRound starts a round if one is owed, and sends on done when that is weighed.
func (s *score) startRound(r *result, done chan<- struct{}) bool {
	var ways []int
	wanted := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		ways = s.waysOwed(r)
		return len(ways) > 0
	}
	stage := s.lab.stageOf(r.trial)
	if !wanted() || !s.lab.admit(stage, wanted) {
		return false
	}
	s.book(r, ways)
	go func() {
		runs, err := s.lab.playRound(r.trial, ways)
		<-stage.seats
		s.weigh(r, ways, runs, err)
		done <- struct{}{}
	}()
	return true
}

func (s *score) book(r *result, ways []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.begun++; r.begun == 1 {
		s.open = append(s.open, r)
	}
	for _, way := range ways[1:] {
		r.booked[way-1]++
	}
}

// playRound runs the ways side by side, so that they meet the same load, and under one name, so that their pods have the same names.
func (l *lab) playRound(t trial, ways []int) ([]*run, error) {
	name := fmt.Sprintf("wf%04d", l.serial.Add(1))
	var runs []*run
	for _, way := range ways {
		runs = append(runs, l.newRun(t, way, name))
	}
	// The evidence is sound only if no way is favoured, and the one that is submitted first might be.
	var group errgroup.Group
	for _, i := range dice(*seed, "order of "+name).Perm(len(runs)) {
		group.Go(runs[i].play)
	}
	return runs, group.Wait()
}

func (s *score) weigh(r *result, ways []int, runs []*run, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !assert.NoError(s.lab.t, err, r.trial) {
		r.broken = true
		return
	}
	if r.rounds++; r.rounds == 1 {
		r.stock = runs[0]
	}
	s.runs += len(runs)
	var harms []string
	for i, way := range ways[1:] {
		got := runs[i+1]
		r.booked[way-1]--
		for _, detail := range slices.Sorted(maps.Values(r.dossiers[way-1].weigh(runs[0].outcome, got.outcome).worse)) {
			harms = append(harms, s.lab.ways[way].name+": "+detail)
		}
		s.lostPatchedPod = s.lostPatchedPod || r.deleter != "" && got.lostPatchedPod()
	}
	if len(harms) > 0 {
		s.reportRound(r, runs, harms)
	}
	// Through its pool, one round can prove a harm in other trials too.
	for _, other := range slices.Concat(s.results, s.open) {
		s.failIfProven(other)
	}
}

func (s *score) failIfProven(r *result) {
	for way, d := range r.dossiers {
		if proven := d.proven(); len(proven) > 0 && !r.told[way] {
			r.told[way] = true
			s.worse++
			s.lab.t.Errorf("worse: %s, %s%s\nreplay: make differential SEED=%d ONLY='^%s$' KIND='^%s$'",
				r.trial, s.lab.ways[way+1].name, findings(d, proven), *seed, regexp.QuoteMeta(r.id), r.kind)
		}
	}
}

func (s *score) close(r *result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(other *result) bool { return other == r })
	if r.stock != nil {
		s.results = append(s.results, r)
		s.reportTrial(r)
	}
}
