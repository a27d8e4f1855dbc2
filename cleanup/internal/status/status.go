// Package status is podsweep status: it runs a sweep that only observes, and says what that would do.
package status

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/access"
	"github.com/podsweep/podsweep/cleanup/internal/config"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/internal/report"
	"github.com/podsweep/podsweep/cleanup/internal/store"
	"github.com/podsweep/podsweep/cleanup/internal/sweep"
	"github.com/podsweep/podsweep/cleanup/internal/text"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	// readPatience is how long the first Status waits for live reads and Events.
	readPatience = 10 * time.Second
	// statusInterval is the time between one Status and the next.
	statusInterval = 500 * time.Millisecond
	// contactInterval is how often a lasting Status checks that the API server still answers.
	contactInterval = 5 * time.Second
)

// Status is what podsweep makes of a set of pods at one moment.
type Status struct {
	// Pods has the stuck ones first.
	Pods []Pod
	// Missing holds the names that no pod has.
	Missing []string
	// Notes are sentences that bear on many pods. They may hold text from the cluster.
	Notes []string
}

// Run calls show with the state of the pods that the Config selects, or of those
// named in its one namespace, again and again until show returns false or ctx ends.
func Run(ctx context.Context, restConfig *rest.Config, cfg config.Config, log logrus.FieldLogger, names []string, show func(Status) (again bool)) error {
	cfg.Policy = cfg.Policy.Observing()
	cluster, err := sweep.Connect(restConfig, cfg)
	if err != nil {
		return err
	}
	if err := (access.Checker{Client: cluster.Client, Log: log}).Check(ctx, cfg); err != nil {
		return err
	}
	scope := config.NewScope(cfg)
	v := &survey{client: cluster.Client, events: newEventLog(scope.Namespaces()), show: show}
	if len(names) > 0 {
		if v.named, v.missing, err = scope.Find(ctx, cluster.Client, names); err != nil {
			return err
		}
		// By name, so that a watch goes on to the pods of a retry.
		wanted := sets.New(names...)
		cfg = config.Around(cfg, v.named, func(pod *argo.Pod) bool { return wanted.Has(pod.Name) })
	}

	var events sync.WaitGroup
	defer events.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, namespace := range scope.Namespaces() {
		events.Go(func() {
			kube.PodEvents(cluster.Client, namespace, report.EventSource).Follow(ctx, v.events.handlers(namespace))
		})
	}
	observer := sweep.New(cluster, cfg, log)
	v.store = observer.Store
	return observer.Until(ctx, sweep.ListPatience, v.look)
}

// survey is the state of one call of Run.
type survey struct {
	client  *kube.Client
	store   *store.Store
	events  *eventLog
	show    func(Status) bool
	named   []*argo.Pod
	missing []string

	listed, shown, contacted time.Time
	outage                   error
}

// look shows the status if it is time to, and returns true when no more is wanted.
func (v *survey) look(ctx context.Context) (done bool) {
	if v.listed.IsZero() {
		v.listed, v.contacted = time.Now(), time.Now()
	}
	if time.Since(v.shown) < statusInterval {
		return false
	}
	// The watches retry in silence, and an old picture must not pass for a calm one.
	if !v.shown.IsZero() && time.Since(v.contacted) > contactInterval {
		_, v.outage = v.client.ServesWorkflows(ctx)
		v.contacted = time.Now()
	}
	answered := v.events.answered()
	status, reading := v.status()
	// When patience runs out, a pod shows the action that its read would confirm.
	early := v.shown.IsZero() && (reading || !answered) && time.Since(v.listed) < readPatience
	if early || ctx.Err() != nil {
		return false
	}
	if v.outage != nil {
		status.Notes = append(status.Notes, "The API server does not answer, so what is shown may be out of date.")
	}
	v.shown = time.Now()
	return !v.show(status)
}

// status also says whether a decision still waits for a live read.
func (v *survey) status() (status Status, reading bool) {
	now := time.Now()
	status.Missing = v.missing
	for _, pod := range v.named {
		if pod.Kind == argo.Foreign {
			status.Pods = append(status.Pods, describe(pod, policy.Decision{Reason: policy.NotArgoPod}, nil, now))
		}
	}

	settings, _ := v.store.Settings()
	offloaded, others := sets.New[string](), 0
	views, _ := v.store.Views()
	for _, known := range views {
		d := known.Decision
		if d.Reason == policy.OtherInstance {
			if len(v.named) == 0 {
				others++
				continue
			}
			d.Detail = fmt.Sprintf("its instance ID is %q, not %q: see --instance-id", known.Instance(), settings.Argo.InstanceID)
		}
		reading = reading || d.Action.IsRead()
		pod := describe(known.Pod, d, v.events.about(known.Pod.UID), now)
		if pod.Offloaded = known.Workflow != nil && known.Workflow.Offloaded; pod.Offloaded {
			offloaded.Insert(known.Pod.Workflow)
		}
		status.Pods = append(status.Pods, pod)
	}
	slices.SortFunc(status.Pods, byUrgency)

	if settings.Paused != "" {
		status.Notes = append(status.Notes, "Deletion is paused: "+settings.Paused+".")
	}
	if len(offloaded) > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("Workflow %s: %s", text.Some(sets.List(offloaded)), policy.NodesOffloaded.Message()))
	}
	if others > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("Pods of Argo instances other than %q are left out: see --instance-id.", settings.Argo.InstanceID))
	}
	if err := v.events.failure(); err != nil {
		status.Notes = append(status.Notes, "Events cannot be read, so failures of the running podsweep are not shown: "+err.Error())
	}
	return status, reading
}
