// Package lead runs work only while this replica holds a Lease.
package lead

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/podsweep/podsweep/cleanup/kube"
)

// These are kube-controller-manager's.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// ErrLost is the cause with which work's context ends when another replica may be at work already.
var ErrLost = errors.New("the Lease is lost")

// Work is what the holder of the Lease does.
type Work struct {
	// Run makes its requests with a config that Tenure guards.
	Run    func(context.Context)
	Tenure *Tenure
	// StandBy is called when another replica is seen to lead.
	StandBy func()
	// Yield holds back what can wait during a renewal: the API server may reject an account's requests as one flow.
	Yield func() (resume func())
}

// Run runs work whenever it holds the Lease, and stands by in between, until ctx ends.
func Run(ctx context.Context, cluster *rest.Config, lease types.NamespacedName, log logrus.FieldLogger, work Work) error {
	// A client of its own, so that a backlog cannot throttle a renewal, nor one hung request use up its deadline.
	cluster = rest.CopyConfig(cluster)
	cluster.RateLimiter, cluster.Timeout = nil, renewDeadline/2
	client, err := coordinationclient.NewForConfig(cluster)
	if err != nil {
		return fmt.Errorf("set up the Lease client: %w", err)
	}
	// The host's name is only a courtesy to whoever reads the Lease.
	host, _ := os.Hostname()
	lock := &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}
	for ctx.Err() == nil {
		if err := campaign(ctx, lock, log.WithField("lease", lock.Describe()), work); err != nil {
			return err
		}
	}
	return nil
}

// campaign serves one term at most.
func campaign(ctx context.Context, lock resourcelock.Interface, log logrus.FieldLogger, work Work) error {
	term, cancel := context.WithCancelCause(ctx)
	end := func() { cancel(ErrLost) }
	defer end()
	work.Tenure.begin(end)
	defer work.Tenure.finish()
	won := make(chan struct{})
	vigilant := &vigilantLock{Interface: lock, lost: end, yield: work.Yield, tenure: work.Tenure}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          vigilant,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: end,
			OnNewLeader: func(holder string) {
				if holder != lock.Identity() {
					work.StandBy()
				}
			},
		},
	})
	if err != nil {
		return fmt.Errorf("set up leader election: %w", err)
	}
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(term) })
	log.Info("Standing by for the Lease")

	select {
	case <-term.Done():
	case <-won:
		log.Info("Leading")
		work.Run(kube.OnlyWhile(term, work.Tenure.Check))
	}
	electing.Wait()
	// The term may have ended just as it was won, so which case ran does not tell.
	if !vigilant.held.Load() {
		return nil
	}
	if ctx.Err() == nil {
		log.Warn("Lost the Lease; all work has stopped")
	} else if err := release(context.WithoutCancel(ctx), lock); err != nil {
		log.WithError(err).Warn("Could not hand over the Lease; it will expire")
	}
	return nil
}

// release spares a standby the wait for the Lease to expire. client-go's own
// ReleaseOnCancel would hand it over while the work is still winding down.
func release(ctx context.Context, lock resourcelock.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, retryPeriod)
	defer cancel()
	record, _, err := lock.Get(ctx)
	if err != nil || record.HolderIdentity != lock.Identity() {
		return err
	}
	record.HolderIdentity = ""
	return lock.Update(ctx, *record)
}

// vigilantLock ends a term as soon as it reads another holder. The elector would go on until its renew deadline.
type vigilantLock struct {
	resourcelock.Interface
	lost   func()
	yield  func() (resume func())
	held   atomic.Bool
	tenure *Tenure
}

func (l *vigilantLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.written(time.Now(), l.Interface.Create(ctx, record))
}

func (l *vigilantLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	defer l.yield()()
	return l.written(time.Now(), l.Interface.Update(ctx, record))
}

func (l *vigilantLock) written(began time.Time, err error) error {
	if err == nil {
		l.tenure.renew(began)
		l.held.Store(true)
	}
	return err
}

func (l *vigilantLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	defer l.yield()()
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.held.Load() && record.HolderIdentity != l.Identity() {
		l.lost()
	}
	return record, raw, err
}
