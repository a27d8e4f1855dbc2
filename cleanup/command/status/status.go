// Package status is podsweep status and podsweep report: it runs a sweep that only observes, and says what the controller makes of its facts.
package status

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/command/holdings"
	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/lookout"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/policy/why"
)

const (
	// readPatience is how long the first Status waits for live reads and Events.
	readPatience = 10 * time.Second
	// statusInterval is the time between one Status and the next.
	statusInterval = 500 * time.Millisecond
	// contactInterval is how often a lasting Status reads the settings again, and checks that the API server still answers.
	contactInterval = 5 * time.Second
)

// Status is what podsweep makes of a set of pods, and of their workflows, at one moment.
type Status struct {
	// Workflows are those that have not ended or have not gone, the stuck ones first. One that was asked about by name is always there.
	Workflows []why.Verdict
	// Pods has the stuck ones first, and then those that hold up a workflow.
	Pods []Pod
	// Holdings are those of the workflows that have ended, if they were asked for.
	Holdings *holdings.Holdings
	// Missing holds the names that no pod has.
	Missing []string
	// Notes are sentences that bear on many pods. They may hold text from the cluster.
	Notes []string
	// Installs are the state ConfigMaps whose settings the pods were decided by, as NAMESPACE/NAME.
	Installs []string
	// Standings say what the installs that bear on the pods are doing.
	Standings []state.Standing
	// Sidecars are the kinds with no shell and no recipe that a podsweep has met in the namespaces asked about.
	Sidecars []Sidecar
}

// Inquiry says which of a scope's pods a Status is about, and whose answer it gives.
type Inquiry struct {
	// Names are those of pods in the scope's one namespace. None means all.
	Names []string
	// PodsOnly leaves out the workflows, as Names does.
	PodsOnly bool
	// Holdings asks what the ended workflows still hold, which takes a list of all running pods.
	Holdings bool
	// If the Finder finds none, the answer is that of the caller's own settings. Of several, each pod goes by the one that serves it.
	state.Finder
}

// Run calls show with the state of the pods, again and again until show returns false or ctx ends.
func Run(ctx context.Context, restConfig *rest.Config, sc scope.Scope, log logrus.FieldLogger, inquiry Inquiry, show func(Status) (again bool)) error {
	v := &survey{scope: sc, inquiry: inquiry, show: show}
	return cmp.Or(v.run(ctx, restConfig, log, v.look), v.failure)
}

// survey is the state of one call of Run, or of OnResume.
type survey struct {
	picture
	client  *kube.Client
	scope   scope.Scope
	inquiry Inquiry
	// installs are looked for, unless they are given.
	installs []state.Install
	show     func(Status) bool
	missing  []string
	lookout  *lookout.Lookout
	search   *holdings.Search

	shown, contacted time.Time
	outage, failure  error
}

// run gathers the facts, and calls look until that is done. look is patient for as long as it is worth waiting for live reads.
func (v *survey) run(ctx context.Context, restConfig *rest.Config, log logrus.FieldLogger, look func(_ context.Context, patient bool) (done bool)) error {
	sc, inquiry := v.scope, v.inquiry
	observing := sc
	observing.Policy = sc.Observing()
	cluster, err := sweep.Connect(restConfig, observing)
	if err != nil {
		return err
	}
	if err := (access.Checker{Client: cluster.Client, Log: log}).Check(ctx, observing); err != nil {
		return err
	}
	if v.client = cluster.Client; v.installs == nil {
		if v.installs, err = inquiry.Current(ctx, v.client, sc.Settings); err != nil {
			return err
		}
	}
	v.panel, v.events = newPanel(ctx, v.client, sc, inquiry, v.installs), newEventLog(sc.Watched())
	observing = v.panel.observer(sc)
	if len(inquiry.Names) > 0 {
		if v.named, v.missing, err = sc.Find(ctx, cluster.Client, inquiry.Names); err != nil {
			return err
		}
		// By name, so that a watch goes on to the pods of a retry.
		wanted := sets.New(inquiry.Names...)
		observing = observing.Around(v.named, func(pod *argo.Pod) bool { return wanted.Has(pod.Name) })
	}

	observer := sweep.New(cluster, observing, log)
	v.store, v.lookout = observer.Store, lookout.ForPerson(cluster.Client, observer.Store, observing)
	defer v.lookout.Close()
	if v.search = holdings.NewSearch(cluster.Client, sc); inquiry.Holdings && sc.Workflow+sc.Selector == "" {
		v.store.EveryPod = v.search.SharedList()
	}
	var events sync.WaitGroup
	defer events.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, namespace := range sc.Watched() {
		events.Go(func() { v.events.follow(ctx, cluster.Client, namespace) })
	}
	listed := sync.OnceValue(time.Now)
	return observer.Until(ctx, sweep.ListPatience, func(ctx context.Context) bool {
		patient := time.Since(listed()) < readPatience && v.shown.IsZero()
		return (!patient || v.events.answered()) && look(ctx, patient)
	})
}

// look shows the status if it is time to, and returns true when no more is wanted.
func (v *survey) look(ctx context.Context, patient bool) (done bool) {
	first := v.shown.IsZero()
	switch {
	case time.Since(v.shown) < statusInterval:
		return false
	case first:
		v.contacted = time.Now()
	case time.Since(v.contacted) > contactInterval:
		v.contact(ctx)
	}
	// When patience runs out, a pod shows the action that its read would confirm.
	status, reading := v.take()
	if (patient && reading) || ctx.Err() != nil {
		return false
	}
	if len(v.inquiry.Names) == 0 && !v.inquiry.PodsOnly {
		v.explain(ctx, &status, first)
	}
	if v.inquiry.Holdings {
		found, notes := v.holdings(ctx, v.askedAbout)
		status.Holdings, status.Notes = found, slices.Concat(status.Notes, notes, v.unresumed(ctx))
	}
	if first && len(status.Pods)+len(status.Workflows) == 0 {
		if v.failure = v.scope.Absent(ctx, v.client); v.failure != nil {
			return true
		}
	}
	if status.Missing, status.Sidecars = v.missing, v.panel.sidecars(v.scope); v.outage != nil {
		status.Notes = append(status.Notes, "The API server does not answer, so what is shown may be out of date.")
	}
	v.shown = time.Now()
	return !v.show(status)
}

// explain adds the workflows. Only the first look waits for what their chains lead to: a later one has it from the look before.
func (v *survey) explain(ctx context.Context, status *Status, first bool) {
	patience := statusInterval
	if first {
		patience = readPatience
	}
	status.Workflows = v.lookout.Look(ctx, v.picture, patience)
	status.Notes = append(status.Notes, v.lookout.Missed()...)
	if v.scope.Workflow != "" {
		for i := range status.Workflows {
			status.Workflows[i].Chain = status.Workflows[i].Draw()
		}
	}
}

// contact is there because the watches retry in silence, and an old picture must not pass for a calm one.
func (v *survey) contact(ctx context.Context) {
	defer func() { v.contacted = time.Now() }()
	if _, v.outage = v.client.ServesWorkflows(ctx); v.outage != nil {
		return
	}
	// An install may have fallen silent, or another begun.
	if installs, err := v.inquiry.Current(ctx, v.client, v.scope.Settings); err == nil {
		v.panel = newPanel(ctx, v.client, v.scope, v.inquiry, installs)
	}
}
