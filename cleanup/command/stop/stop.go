// Package stop is podsweep stop: it runs a sweep on the pods that a person names, until their statuses confirm the stop.
package stop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Outcome is how the stop of a pod ended.
type Outcome string

// The outcomes of a stop.
const (
	// Stopped means that the statuses show every container that was asked for as ended.
	Stopped Outcome = "Stopped"
	// AlreadyStopped means that they did so from the start.
	AlreadyStopped Outcome = "AlreadyStopped"
	// PodGone means that the pod was deleted before they did.
	PodGone    Outcome = "Gone"
	NotStopped Outcome = "NotStopped"
	// WouldStop is the outcome of a dry run.
	WouldStop Outcome = "WouldStop"
)

// Result is the end of one pod's stop.
type Result struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	Node      string    `json:"node,omitempty"`
	Outcome   Outcome   `json:"outcome"`
	// Containers are those that have exited since the stop began.
	Containers []Container `json:"containers,omitempty"`
	// Detail may hold text from the cluster.
	Detail string `json:"detail,omitempty"`
}

// Container says which step ended a container.
type Container struct {
	Name string `json:"name"`
	// Step is Term, EphemeralTerm, KubeletStop or Deadline, or empty if the container needed none.
	Step     policy.Action `json:"step,omitempty"`
	ExitCode int32         `json:"exitCode"`
}

// Progress hears of a stop as it runs.
type Progress interface {
	// Begin is called once, with the number of results to come.
	Begin(pods int)
	// Note tells what a pod is waiting for.
	Note(namespace, name, text string)
	Done(Result)
}

// Run takes the stop steps on the pods that are named, or else on those of the scope's workflow and selector,
// until their statuses confirm it or ctx ends. It returns a result for each, by name. With no results, an error means that no pod was touched.
func Run(ctx context.Context, restConfig *rest.Config, sc scope.Scope, log logrus.FieldLogger, names []string, demand policy.Demand, progress Progress) ([]Result, error) {
	demand.AtOnce = true
	sc.Stop, sc.GC, sc.Demand = settings.Enforce, settings.Off, &demand
	cluster, pods, err := prepare(ctx, restConfig, sc, log, names)
	if err != nil {
		return nil, err
	}
	// A pod that was chosen stays chosen, whatever becomes of its labels.
	sc.Selector = ""

	progress.Begin(len(pods))
	stops := make([]*podStop, len(pods))
	chosen := sets.New[types.UID]()
	for i, pod := range pods {
		stops[i] = &podStop{client: cluster.Client, first: pod, last: pod, demand: demand, progress: progress}
		if demand.Met(pod) {
			stops[i].end(AlreadyStopped, "")
		} else {
			chosen.Insert(pod.UID)
		}
	}
	if len(chosen) > 0 {
		s := sweep.New(cluster, sc.Around(pods, func(pod *argo.Pod) bool { return chosen.Has(pod.UID) }), log)
		err = s.Until(ctx, sweep.ListPatience, func(ctx context.Context) bool {
			for _, stop := range stops {
				stop.advance(ctx, s)
			}
			return !slices.ContainsFunc(stops, func(stop *podStop) bool { return stop.result == nil })
		})
	}

	results := make([]Result, len(stops))
	for i, stop := range stops {
		switch {
		case stop.result != nil:
		case demand.Met(stop.last):
			stop.end(Stopped, "")
		default:
			stop.end(NotStopped, "gave up waiting: "+cmp.Or(stop.waiting, fmt.Sprint(err)))
		}
		results[i] = *stop.result
	}
	return results, nil
}

// DryRun is Run as far as the first decision on each pod. It needs only read rights.
func DryRun(ctx context.Context, restConfig *rest.Config, sc scope.Scope, log logrus.FieldLogger, names []string, demand policy.Demand, progress Progress) ([]Result, error) {
	demand.AtOnce = true
	sc.Stop, sc.GC, sc.Demand = settings.Observe, settings.Off, &demand
	cluster, pods, err := prepare(ctx, restConfig, sc, log, names)
	if err != nil {
		return nil, err
	}
	facts, err := liveFacts(ctx, cluster.Client, pods)
	if err != nil {
		return nil, err
	}
	progress.Begin(len(pods))
	results := make([]Result, len(pods))
	for i, pod := range pods {
		stop := &podStop{first: pod, last: pod, demand: demand, progress: progress}
		stop.plan(policy.Decide(facts[i], sc.Setup(), time.Now()).Told())
		results[i] = *stop.result
	}
	return results, nil
}

func prepare(ctx context.Context, restConfig *rest.Config, sc scope.Scope, log logrus.FieldLogger, names []string) (sweep.Cluster, []*argo.Pod, error) {
	cluster, err := sweep.Connect(restConfig, sc)
	if err != nil {
		return cluster, nil, err
	}
	if err := (access.Checker{Client: cluster.Client, Log: log}).Check(ctx, sc); err != nil {
		return cluster, nil, err
	}
	pods, err := choose(ctx, cluster.Client, sc, names)
	return cluster, pods, err
}
