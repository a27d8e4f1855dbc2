package apiproxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
)

// watchedResource is a context key.
type watchedResource struct{}

// feed is the state of all watches of one resource. It is replaced whole, and changed is closed when that happens.
type feed struct {
	holds   int
	delay   time.Duration
	epoch   int
	changed chan struct{}
}

// HoldWatches keeps the events of a resource, such as "workflows", from open and future watches until release.
// Lists and gets still see the truth, so the client's cache lags.
func (p *Proxy) HoldWatches(resource string) (release func()) {
	p.changeFeed(resource, func(f *feed) { f.holds++ })
	return sync.OnceFunc(func() { p.changeFeed(resource, func(f *feed) { f.holds-- }) })
}

// DelayWatches delivers each event of a resource that much late. Zero ends the delay.
func (p *Proxy) DelayWatches(resource string, by time.Duration) {
	p.changeFeed(resource, func(f *feed) { f.delay = by })
}

// ExpireWatches ends the open watches of a resource with 410 Expired, which forces a relist. Events that were held are lost.
func (p *Proxy) ExpireWatches(resource string) {
	p.changeFeed(resource, func(f *feed) { f.epoch++ })
}

func (p *Proxy) changeFeed(resource string, change func(*feed)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	current := p.feedLocked(resource)
	next := *current
	next.changed = make(chan struct{})
	change(&next)
	p.feeds[resource] = &next
	close(current.changed)
}

func (p *Proxy) feed(resource string) *feed {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.feedLocked(resource)
}

func (p *Proxy) feedLocked(resource string) *feed {
	if p.feeds[resource] == nil {
		p.feeds[resource] = &feed{changed: make(chan struct{})}
	}
	return p.feeds[resource]
}

// event is one frame of a watch, or the error that ended it.
type event struct {
	frame   []byte
	err     error
	arrived time.Time
}

// watchBody is a watch's response, released one whole event at a time.
type watchBody struct {
	*io.PipeReader
	cancel context.CancelFunc
}

func (b watchBody) Close() error {
	b.cancel()
	return b.PipeReader.Close()
}

func (p *Proxy) interceptWatch(response *http.Response) error {
	resource, isWatch := response.Request.Context().Value(watchedResource{}).(string)
	if !isWatch || response.StatusCode != http.StatusOK {
		return nil
	}
	var format watchFormat = jsonFormat{}
	if strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		format = protobufFormat{}
	}
	ctx, cancel := context.WithCancel(response.Request.Context())
	// The backlog is deep, so that the API server does not drop a held watch as too slow.
	events := make(chan event, 1<<14)
	go receive(ctx, response.Body, format, events)
	reader, writer := io.Pipe()
	epoch := p.feed(resource).epoch
	go func() { writer.CloseWithError(p.deliver(ctx, resource, epoch, format, events, writer)) }()
	response.Body = watchBody{reader, cancel}
	return nil
}

func receive(ctx context.Context, body io.ReadCloser, format watchFormat, events chan<- event) {
	defer body.Close()
	reader := bufio.NewReader(body)
	for {
		frame, err := format.next(reader)
		select {
		case events <- event{frame, err, time.Now()}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (p *Proxy) deliver(ctx context.Context, resource string, epoch int, format watchFormat, events <-chan event, to io.Writer) error {
	var head *event
	for {
		state := p.feed(resource)
		if state.epoch != epoch {
			return expire(format, to)
		}
		var incoming <-chan event
		var due <-chan time.Time
		switch {
		case head == nil:
			incoming = events
		case state.holds > 0:
		case time.Since(head.arrived) < state.delay:
			due = time.After(state.delay - time.Since(head.arrived))
		case head.err != nil:
			return head.err
		default:
			if _, err := to.Write(head.frame); err != nil {
				return err
			}
			head = nil
			continue
		}
		select {
		case next := <-incoming:
			head = &next
		case <-due:
		case <-state.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func expire(format watchFormat, to io.Writer) error {
	status := apierrors.NewResourceExpired("too old resource version: expired by the test proxy").Status()
	status.TypeMeta = statusType
	frame, err := format.failure(&status)
	if err != nil {
		return err
	}
	_, err = to.Write(frame)
	return err
}

// watchFormat is one of the ways in which the API server frames events.
type watchFormat interface {
	next(*bufio.Reader) ([]byte, error)
	failure(*metav1.Status) ([]byte, error)
}

type jsonFormat struct{}

func (jsonFormat) next(r *bufio.Reader) ([]byte, error) { return r.ReadBytes('\n') }

func (jsonFormat) failure(status *metav1.Status) ([]byte, error) {
	return json.Marshal(metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: status}})
}

// protobufFormat puts four bytes of length before each event.
type protobufFormat struct{}

func (protobufFormat) next(r *bufio.Reader) ([]byte, error) {
	length, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, 4+binary.BigEndian.Uint32(length))
	_, err = io.ReadFull(r, frame)
	return frame, err
}

func (protobufFormat) failure(status *metav1.Status) ([]byte, error) {
	object, err := runtime.Encode(protobuf.NewSerializer(nil, nil), status)
	if err != nil {
		return nil, err
	}
	message, err := (&metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Raw: object}}).Marshal()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...), err
}
