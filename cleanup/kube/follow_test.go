package kube

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// numbers is a source of count objects, each of which takes a while to send. Its watches pass nothing and never end.
func numbers(count int, each time.Duration, turns pageTurns) Source[int] {
	return Source[int]{
		name: "numbers", turns: turns,
		page: func(ctx context.Context, options metav1.ListOptions, add func(int)) (metav1.ListMeta, error) {
			next, _ := strconv.Atoi(options.Continue)
			for end := min(next+int(options.Limit), count); next < end; next++ {
				select {
				case <-time.After(each):
					add(next)
				case <-ctx.Done():
					return metav1.ListMeta{}, ctx.Err()
				}
			}
			if next < count {
				return metav1.ListMeta{ResourceVersion: "1", Continue: strconv.Itoa(next)}, nil
			}
			return metav1.ListMeta{ResourceVersion: "1"}, nil
		},
		watch: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil },
	}
}

// followed is what a source has told its handlers.
type followed struct {
	lists    [][]int
	listedAt []time.Duration
	faults   []error
	openedAt []time.Duration
}

func follow(source Source[int], span time.Duration) (f followed) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), span)
	defer cancel()
	source.Follow(ctx, Handlers[int]{
		Replace: func(l Listing[int]) {
			f.lists, f.listedAt = append(f.lists, l.Objects), append(f.listedAt, time.Since(began))
		},
		Connected: func(err error) {
			if err != nil {
				f.faults = append(f.faults, err)
			} else {
				f.openedAt = append(f.openedAt, time.Since(began))
			}
		},
	})
	return f
}

func TestASilentWatchIsNoticedWithin90SecondsAndFollowedByAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := follow(numbers(1, 0, make(pageTurns, 1)), 90*time.Second)
		assert.Equal(t, []error{ErrSilent}, f.faults)
		assert.Len(t, f.lists, 2)
	})
}

func TestAWatchWithNoEventsIsAliveIfItEndsWhenAskedTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := numbers(1, 0, make(pageTurns, 1))
		source.watch = func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events := watch.NewFake()
			time.AfterFunc(time.Duration(*options.TimeoutSeconds)*time.Second, events.Stop)
			return events, nil
		}
		f := follow(source, time.Hour)
		assert.Empty(t, f.faults)
		assert.Len(t, f.lists, 1)
		assert.GreaterOrEqual(t, len(f.openedAt), 60)
	})
}

func TestAWatchResumesWithTheAPIServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outage = 5 * time.Minute
		back, source := time.Now().Add(outage), numbers(1, 0, make(pageTurns, 1))
		source.watch = func(context.Context, metav1.ListOptions) (watch.Interface, error) {
			if time.Now().Before(back) {
				return nil, &url.Error{Err: syscall.ECONNREFUSED}
			}
			return watch.NewFake(), nil
		}
		f := follow(source, outage+reconnect)
		assert.Len(t, f.openedAt, 1)
		assert.NotErrorIs(t, errors.Join(f.faults...), ErrSilent)
	})
}

func TestAListWhosePagesTimeOutGoesOnInSmallerOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count, each = 500, pageTimeout / 50
		f := follow(numbers(count, each, make(pageTurns, 1)), pageTimeout+count*each+time.Second)
		if assert.Len(t, f.lists, 1) {
			assert.Len(t, f.lists[0], count)
			assert.IsIncreasing(t, f.lists[0])
		}
		assert.Len(t, f.faults, 1)
	})
}

func TestAListThatGetsNoAnswerAtAllCountsAsSilentAndKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, stalls := numbers(2*firstPage, 0, make(pageTurns, 1)), 6
		page := source.page
		var firstPages int
		source.page = func(ctx context.Context, options metav1.ListOptions, add func(int)) (metav1.ListMeta, error) {
			if options.Continue == "" {
				firstPages++
			} else if stalls--; stalls >= 0 {
				<-ctx.Done()
			}
			if ctx.Err() != nil {
				return metav1.ListMeta{}, ctx.Err()
			}
			return page(ctx, options, add)
		}
		f := follow(source, 6*pageTimeout+time.Second)
		assert.Len(t, f.lists, 1)
		assert.Equal(t, 1, firstPages)
		var silent []bool
		for _, fault := range f.faults {
			silent = append(silent, errors.Is(fault, ErrSilentList))
		}
		assert.Equal(t, []bool{false, false, false, true, true, true}, silent, "pages of 200, 25 and 3 may only be too large")
	})
}

func TestAListThatOutlastsItsVersionGoesOnAndIsWatchedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := numbers(2*firstPage, 0, make(pageTurns, 1))
		page, watchedFrom := source.page, ""
		source.page = func(ctx context.Context, options metav1.ListOptions, add func(int)) (meta metav1.ListMeta, err error) {
			next, renewed := strings.CutPrefix(options.Continue, "newer:")
			if next != "" && !renewed {
				expired := apierrors.NewResourceExpired("the continue parameter is too old")
				expired.ErrStatus.Continue = "newer:" + next
				return meta, expired
			}
			options.Continue = next
			if meta, err = page(ctx, options, add); renewed {
				meta.ResourceVersion = "9"
			}
			return meta, err
		}
		source.watch = func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watchedFrom = options.ResourceVersion
			return watch.NewFake(), nil
		}
		f := follow(source, time.Second)
		if assert.Len(t, f.lists, 1) {
			assert.Len(t, f.lists[0], 2*firstPage)
		}
		assert.Equal(t, "1", watchedFrom)
	})
}

func TestManyNamespacesHaveFewPagesInFlightAndAStalledOneHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := make(pageTurns, pagesAtOnce)
		var lists sync.WaitGroup
		for range pagesAtOnce {
			lists.Go(func() { follow(numbers(1, time.Hour, turns), time.Minute) })
		}
		synctest.Wait()

		var inFlight atomic.Int64
		for range 20 {
			source := numbers(500, time.Millisecond, turns)
			page := source.page
			source.page = func(ctx context.Context, options metav1.ListOptions, add func(int)) (metav1.ListMeta, error) {
				assert.LessOrEqual(t, inFlight.Add(1), int64(pagesAtOnce))
				defer inFlight.Add(-1)
				return page(ctx, options, add)
			}
			lists.Go(func() { assert.Len(t, follow(source, slowPage+6*time.Second).lists, 1) })
		}
		lists.Wait()
	})
}
