package lead

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// rejectingLock fails each request, once it has called during.
type rejectingLock struct {
	resourcelock.Interface
	during func()
}

func (l rejectingLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	l.during()
	return assert.AnError
}

func (l rejectingLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l.during()
	return nil, nil, assert.AnError
}

func TestWorkYieldsForAsLongAsARequestForTheLeaseTakes(t *testing.T) {
	var steps []string
	step := func(name string) func() { return func() { steps = append(steps, name) } }
	lock := &vigilantLock{Interface: rejectingLock{during: step("request")}, yield: func() func() {
		step("yield")()
		return step("resume")
	}}
	assert.ErrorIs(t, lock.Update(t.Context(), resourcelock.LeaderElectionRecord{}), assert.AnError)
	_, _, err := lock.Get(t.Context())
	assert.ErrorIs(t, err, assert.AnError)
	assert.Equal(t, []string{"yield", "request", "resume", "yield", "request", "resume"}, steps)
}
