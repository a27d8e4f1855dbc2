package lead

import (
	"context"
	"net"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// validFor is how long after it began a renewal may be relied on. The rest of the Lease's time is for requests that are on their way.
const validFor = leaseDuration - retryPeriod

// Tenure knows whether the Lease has run out. The elector finds that out only when it next runs, which after a freeze is too late.
// The zero value is a replica that does not lead.
type Tenure struct {
	mu sync.Mutex
	// renewed is when the last renewal began that succeeded. end is nil between terms.
	renewed time.Time
	end     func()
	lapsed  bool
	// lapses tells the connections of a term that has lapsed from later ones.
	lapses int
}

func (t *Tenure) begin(end func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewed, t.end, t.lapsed = time.Time{}, end, false
}

// finish comes once all of a term's work has stopped.
func (t *Tenure) finish() { t.begin(nil) }

// renew cannot mend a lapse, since what the replica knows is as old as that.
func (t *Tenure) renew(began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holds() {
		t.renewed = began
	}
}

// Check returns ErrLost, and ends the term, if another replica may have the Lease by now.
func (t *Tenure) Check() error {
	_, err := t.check()
	return err
}

func (t *Tenure) check() (lapses int, _ error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.holds() {
		return t.lapses, ErrLost
	}
	return t.lapses, nil
}

// holds asks both clocks: the monotonic one stands still while a machine sleeps, and the other can be set back. The caller holds the lock.
func (t *Tenure) holds() bool {
	if !t.lapsed && !t.renewed.IsZero() && max(time.Since(t.renewed), time.Since(t.renewed.Round(0))) >= validFor {
		t.lapsed = true
		t.lapses++
		t.end()
	}
	return !t.lapsed
}

// Guard returns a config whose connections make that check before each byte that they send.
// A freeze can catch a request anywhere between its last check and the socket.
func (t *Tenure) Guard(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	// These are client-go's.
	dialer := net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		lapses, err := t.check()
		if err != nil {
			return nil, err
		}
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return guardedConn{conn, t, lapses}, nil
	}
	return config
}

type guardedConn struct {
	net.Conn
	tenure *Tenure
	lapses int
}

func (c guardedConn) Write(data []byte) (int, error) {
	if lapses, _ := c.tenure.check(); lapses != c.lapses {
		// Closed, it is not handed to the next term.
		_ = c.Close()
		return 0, ErrLost
	}
	return c.Conn.Write(data)
}
