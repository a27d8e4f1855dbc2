package control

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/loop/pool"
)

// lookInterval is how soon a change of Argo's settings is published. A look that finds no change makes no request.
const lookInterval = time.Second

// write is one attempt to bring the ConfigMap up to date. err is set before done is closed.
type write struct {
	done chan struct{}
	err  error
}

func newWrite() *write { return &write{done: make(chan struct{})} }

func (c *Control) wake() {
	select {
	case c.wakeUp <- struct{}{}:
	default:
	}
}

// publish is the only writer, so that an older state never lands after a newer one.
func (c *Control) publish(ctx context.Context) {
	delays, failing := pool.NewBackOff(), false
	for next := time.After(lookInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-c.wakeUp:
		case <-next:
		}
		switch err := c.writeChanges(ctx); {
		case err == nil || ctx.Err() != nil:
			delays.Reset()
			next, failing = time.After(lookInterval), false
		case c.optional() && apierrors.IsForbidden(err):
			c.denied()
			next = nil
		default:
			if !failing {
				c.log.WithError(err).Warn("Failed to publish the settings and the state; retrying with backoff")
			}
			next, failing = time.After(delays.NextBackOff()), true
		}
	}
}

func (c *Control) writeChanges(ctx context.Context) error {
	c.mu.Lock()
	w, l := c.next, c.ledger
	c.next = newWrite()
	var deletes counts
	if l != nil {
		deletes = l.toStore()
	}
	changes, err := c.changes(deletes)
	c.mu.Unlock()

	if err == nil && len(changes) > 0 {
		err = c.send(ctx, changes)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		maps.Copy(c.written, changes)
		if l != nil {
			l.stored = deletes
		}
	}
	w.err = err
	close(w.done)
	return err
}

// changes compares with what this controller wrote, and not with what is there: two that share a name by mistake must not write in turns for ever.
// The caller holds the lock.
func (c *Control) changes(deletes counts) (map[string]string, error) {
	if c.seen == nil {
		return nil, nil
	}
	settings, known := c.hooks.Settings()
	s := c.inForce
	s.Version, s.Deletes = stateVersion, deletes
	wanted := map[string]string{}
	if known {
		unread := c.hooks.UnreadNamespaces()
		s.DeletionPaused, s.IgnoresNamespaces = settings.Paused, len(unread) > 0
		if len(unread) <= mostUnread && !slices.Contains(unread, "") {
			s.UnreadNamespaces = strings.Join(unread, ",")
		}
		published, err := describe(c.config, settings)
		if err != nil {
			return nil, err
		}
		wanted[settingsKey] = published
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encode the state: %w", err)
	}
	wanted[stateKey] = string(encoded)
	if value, lacking := c.unpatchable.toWrite(c.seen.Data); lacking {
		wanted[unpatchableKey] = value
	}
	if c.kinds.lackedBy(c.seen.Data) {
		if wanted[sidecarsKey], err = c.kinds.all().encode(); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(wanted, func(key, value string) bool { return c.written[key] == value && c.seen.Data[key] != "" })

	for key, paused := range switches(&c.brake) {
		if _, there := c.seen.Data[key]; *paused && (!there || (key == capKey && c.tripping)) {
			wanted[key] = "true"
		}
	}
	return wanted, nil
}

func (c *Control) send(ctx context.Context, data map[string]string) error {
	part := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.name.Namespace, Name: c.name.Name, Labels: map[string]string{label: "true"}},
		Data:       data,
	}
	switch found, err := c.client.PatchConfigMap(ctx, part); {
	case found || err != nil:
		return err
	case c.optional():
		return c.client.CreateConfigMap(ctx, part)
	}
	return fmt.Errorf("there is no ConfigMap %s", c.name)
}
