package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/argo"
	"github.com/podsweep/podsweep/cleanup/internal/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const (
	pollInterval = 100 * time.Millisecond
	// listPatience bounds the first lists, which Run would retry for ever.
	listPatience = 3 * time.Minute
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
	Pods []PodStatus
	// Missing holds the names that no pod has.
	Missing []string
	// Notes are sentences that bear on many pods. They may hold text from the cluster.
	Notes []string
}

// Status writes nothing. It calls show with the state of the pods that the Config selects,
// or of those named in its one namespace, again and again until show returns false or ctx ends.
func (c *Controller) Status(ctx context.Context, names []string, show func(Status) (again bool)) error {
	config := c.config
	config.Policy = config.Policy.Observing()
	observer, err := c.checkedWith(ctx, config)
	if err != nil {
		return err
	}
	v := &survey{events: newEventLog(c.config.scopes())}
	if len(names) > 0 {
		if v.named, v.missing, err = c.findPods(ctx, names); err != nil {
			return err
		}
		// By name, so that a watch goes on to the pods of a retry.
		wanted := sets.New(names...)
		observer.config.Filter = func(pod *argo.Pod) bool { return wanted.Has(pod.Name) }
		observer.config.Workflow = cmp.Or(c.config.Workflow, soleWorkflow(v.named))
	}

	return observer.whileRunning(ctx, func(ctx context.Context, s *sweep) error {
		v.sweep = s
		var events sync.WaitGroup
		defer events.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for _, namespace := range c.config.scopes() {
			events.Go(func() { kube.PodEvents(c.client, namespace, eventSource).Follow(ctx, v.events.handlers(namespace)) })
		}
		return v.repeat(ctx, show)
	})
}

// checkedWith returns a controller of the same cluster with another Config, if the cluster grants what that needs.
func (c *Controller) checkedWith(ctx context.Context, config Config) (*Controller, error) {
	other, err := New(c.restConfig, config, c.log)
	if err != nil {
		return nil, err
	}
	return other, other.Check(ctx)
}

// findPods looks up names in the Config's namespace.
func (c *Controller) findPods(ctx context.Context, names []string) (pods []*argo.Pod, missing []string, err error) {
	if len(c.config.Namespaces) != 1 {
		return nil, nil, errors.New("pods can be named in one namespace only")
	}
	pods, missing, err = kube.FindPods(ctx, c.client, c.config.Namespaces[0], names, c.readPod)
	for _, pod := range pods {
		if workflow := c.config.Workflow; workflow != "" && pod.Workflow != workflow {
			return nil, nil, fmt.Errorf("pod %s is not part of workflow %s", pod.Name, workflow)
		}
	}
	return pods, missing, err
}

// soleWorkflow returns the workflow of the pods if they have just one, to spare listing the others.
func soleWorkflow(pods []*argo.Pod) string {
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *argo.Pod) bool { return pod.Workflow != pods[0].Workflow }) {
		return ""
	}
	return pods[0].Workflow
}

// whileRunning runs the controller for as long as use does, which it calls once everything is listed.
func (c *Controller) whileRunning(ctx context.Context, use func(context.Context, *sweep) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() { c.Run(ctx) })

	var s *sweep
	err := wait.PollUntilContextTimeout(ctx, pollInterval/4, listPatience, true, func(context.Context) (bool, error) {
		s = c.active.Load()
		_, listed := c.Pods()
		return s != nil && listed, nil
	})
	if err != nil {
		return fmt.Errorf("list pods, workflows and Argo's settings: %w", err)
	}
	return use(ctx, s)
}

// survey is the state of one call of Status.
type survey struct {
	*sweep
	events  *eventLog
	named   []*argo.Pod
	missing []string
}

func (v *survey) repeat(ctx context.Context, show func(Status) bool) error {
	// When patience runs out, a pod shows the action that its read would confirm.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval/4, readPatience, true, func(context.Context) (bool, error) {
		_, reading := v.status()
		return !reading && v.events.answered(), nil
	})

	contacted := time.Now()
	var outage error
	return wait.PollUntilContextCancel(ctx, statusInterval, true, func(ctx context.Context) (bool, error) {
		// The watches retry in silence, and an old picture must not pass for a calm one.
		if time.Since(contacted) > contactInterval {
			_, outage = v.client.ServesWorkflows(ctx)
			contacted = time.Now()
		}
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		status, _ := v.status()
		if outage != nil {
			status.Notes = append(status.Notes, "The API server does not answer, so what is shown may be out of date.")
		}
		return !show(status), nil
	})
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

	settings, _ := v.settings.get()
	offloaded, others := sets.New[string](), 0
	uids, _ := v.cache.pods()
	for _, uid := range uids {
		known, d, ok := v.decision(uid)
		if !ok {
			continue
		}
		if d.Reason == policy.OtherInstance {
			if len(v.named) == 0 {
				others++
				continue
			}
			d.Detail = fmt.Sprintf("its instance ID is %q, not %q: see --instance-id", known.Instance(), settings.Argo.InstanceID)
		}
		reading = reading || d.Action.IsRead()
		pod := describe(known.Pod, d, v.events.about(uid), now)
		if pod.Offloaded = known.Workflow != nil && known.Workflow.Offloaded; pod.Offloaded {
			offloaded.Insert(known.Pod.Workflow)
		}
		status.Pods = append(status.Pods, pod)
	}
	slices.SortFunc(status.Pods, byUrgency)

	if settings.Paused != "" && settings.GC.On() {
		status.Notes = append(status.Notes, "Deletion is paused: "+settings.Paused+".")
	}
	if len(offloaded) > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("Workflow %s: %s", some(sets.List(offloaded)), policy.NodesOffloaded.Message()))
	}
	if others > 0 {
		status.Notes = append(status.Notes, fmt.Sprintf("Pods of Argo instances other than %q are left out: see --instance-id.", settings.Argo.InstanceID))
	}
	if err := v.events.failure(); err != nil {
		status.Notes = append(status.Notes, "Events cannot be read, so failures of the running podsweep are not shown: "+err.Error())
	}
	return status, reading
}

// some lists the first few names.
func some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
