package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// An object may be anything up to 1.5 MiB, so pages start small, and grow while they come quickly.
	firstPage   = 100
	largestPage = 500
	quickPage   = time.Second
	// pagesAtOnce bounds the memory of many namespaces' lists. A slow page gives up its place, so that it holds up no other.
	pagesAtOnce = 2
	slowPage    = 3 * time.Second
)

// ErrSilentList is what Connected gets when even the smallest page stays open with no answer. It is asked for again.
var ErrSilentList = fmt.Errorf("a list of one object got no answer in %s: check the API server, and any proxy in front of it", pageTimeout)

// List reads every object live, a page at a time, and returns the list's resource version.
// An informer's own list would come from the server's cache, in one piece.
func (s Source[T]) List(ctx context.Context) (objects []T, resourceVersion string, err error) {
	return s.list(ctx, s.timedPage)
}

// A pageReader reads one page, and returns how long that took.
type pageReader[T any] func(context.Context, *metav1.ListOptions) ([]T, metav1.ListMeta, time.Duration, error)

func (s Source[T]) list(ctx context.Context, read pageReader[T]) (objects []T, resourceVersion string, err error) {
	options := metav1.ListOptions{Limit: firstPage}
	for {
		page, meta, took, err := read(ctx, &options)
		if err != nil {
			return nil, "", err
		}
		// If a later page is newer, a watch from the first one's version brings what the earlier ones lack.
		resourceVersion = cmp.Or(resourceVersion, meta.ResourceVersion)
		if objects = append(objects, page...); meta.Continue == "" {
			return objects, resourceVersion, nil
		}
		if options.Continue = meta.Continue; took < quickPage {
			options.Limit = min(2*options.Limit, largestPage)
		}
	}
}

func (s Source[T]) timedPage(ctx context.Context, options *metav1.ListOptions) (page []T, meta metav1.ListMeta, took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	began := time.Now()
	if meta, err = s.page(ctx, *options, func(object T) { page = append(page, object) }); err != nil {
		err = fmt.Errorf("list %s: %w", s.name, err)
	}
	return page, meta, time.Since(began), err
}

// patientPages wait their turn, and go on where a list that began anew would never end. A page that times out is
// reported, and asked for again in smaller parts. If the list's version has expired, the rest comes from a newer one.
func (s Source[T]) patientPages(report func(error)) pageReader[T] {
	return func(ctx context.Context, options *metav1.ListOptions) ([]T, metav1.ListMeta, time.Duration, error) {
		for {
			leave := s.turns.take(ctx)
			page, meta, took, err := s.timedPage(ctx, options)
			leave()
			timedOut := errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
			switch rest := offeredRest(err); {
			case err == nil || ctx.Err() != nil:
				return page, meta, took, err
			case rest != "" && rest != options.Continue:
				options.Continue = rest
			case options.Limit > 1 && (timedOut || took >= pageTimeout/2):
				report(err)
				options.Limit = max(options.Limit/8, 1)
			case took >= pageTimeout:
				report(ErrSilentList)
			default:
				return nil, meta, took, err
			}
		}
	}
}

// offeredRest returns the token that the API server sends in place of one that has expired.
func offeredRest(err error) string {
	var status *apierrors.StatusError
	if errors.As(err, &status) && apierrors.IsResourceExpired(err) {
		return status.ErrStatus.Continue
	}
	return ""
}

// pageTurns is shared by all the sources of a client.
type pageTurns chan struct{}

func (t pageTurns) take(ctx context.Context) (leave func()) {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-t })
	slow := time.AfterFunc(slowPage, free)
	return func() {
		slow.Stop()
		free()
	}
}
