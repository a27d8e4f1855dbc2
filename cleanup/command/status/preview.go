package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/policy/aftermath"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// Preview is what an install would do at once if it were resumed. Its texts come from the cluster.
type Preview struct {
	// Due has the deletes first, and of each action the largest group.
	Due   []Batch  `json:"due"`
	Notes []string `json:"notes,omitempty"`
}

// Batch is the pods of a namespace that get one action for one reason.
type Batch struct {
	batchKey
	Pods []string `json:"pods"`
}

type batchKey struct {
	Namespace string        `json:"namespace"`
	Action    policy.Action `json:"action"`
	Reason    policy.Reason `json:"reason"`
	// Detail names the retention period, or the Job or the child workflow whose pods these are.
	Detail string `json:"detail,omitempty"`
}

// OnResume says what an install would do if its pause became after. It looks only in the namespace, if one is given.
func OnResume(ctx context.Context, restConfig *rest.Config, client *kube.Client, log logrus.FieldLogger, install state.Install, after policy.Pause, namespace string) (Preview, error) {
	own, err := install.Own()
	if err != nil {
		return Preview{}, fmt.Errorf("read the settings in %s: %w", install.Name, err)
	}
	sc := scope.Scope{Settings: settings.Default(), Glance: true}
	sc.Namespaces, sc.ExcludeNamespaces, sc.Selector, sc.Argo = own.Namespaces, own.ExcludeNamespaces, own.Selector, own.Argo
	if namespace != "" {
		sc.Namespaces = []string{namespace}
	}
	// Unlike a controller, a preview cannot go on without one of them.
	var probes []access.Question
	for _, namespace := range sc.Namespaces {
		if sc.ServesNamespace(namespace) {
			probes = append(probes, access.ProbeWatch(access.Pods(namespace), sc.Pods(client, namespace)))
		}
	}
	if err := (access.Checker{Client: client}).Require(ctx, "grant that to the account", probes); err != nil {
		return Preview{}, err
	}
	var preview Preview
	v := &survey{scope: sc, installs: []state.Install{install}, inquiry: Inquiry{Finder: state.Finder{Adopt: settings.NewInput().Adopt}}}
	err = v.run(ctx, restConfig, log, func(ctx context.Context, patient bool) (done bool) {
		var unread int
		preview, unread = v.preview(after, own.MaxDeletes, install.Spending)
		if unread > 0 {
			preview.Notes = append(preview.Notes, fmt.Sprintf("More may be done: what %d pods depend on could not be read.", unread))
		}
		if done = unread == 0 || !patient; done && !after.Stop {
			due, notes := v.ownedOnResume(ctx)
			preview.Due, preview.Notes = append(preview.Due, due...), append(preview.Notes, notes...)
		}
		slices.SortFunc(preview.Due, gravestFirst)
		return done
	})
	return preview, err
}

// preview also counts the pods whose decision still waits for a live read.
func (p picture) preview(after policy.Pause, limit settings.Cap, spent state.Spending) (_ Preview, unread int) {
	now := time.Now()
	views, _ := p.store.Views()
	batches, charges := map[batchKey][]string{}, map[string]int{}
	for _, known := range views {
		j, served := p.panel.seat(known.Facts)
		if !served {
			continue
		}
		if awaitsRead(known) {
			unread++
		}
		facts, setup, _ := p.seenBy(j, known.Facts, now)
		d, due := policy.OnResume(facts, setup, after, now)
		if !due {
			continue
		}
		key := batchKey{Namespace: facts.Pod.Namespace, Action: d.Action, Reason: d.Reason}
		if d.Capped() && d.Action == policy.Delete {
			key.Detail = d.Detail
		}
		batches[key] = append(batches[key], facts.Pod.Name)
		if d.Capped() && d.ByTeam {
			charges[key.Namespace]++
		} else if d.Capped() {
			charges[""]++
		}
	}

	preview := Preview{Due: []Batch{}, Notes: p.limits()}
	for key, pods := range batches {
		slices.Sort(pods)
		preview.Due = append(preview.Due, Batch{key, pods})
	}
	for _, j := range p.panel.running {
		preview.Notes = append(preview.Notes, j.notes...)
	}
	for namespace, due := range charges {
		counts := spent.TeamDeletes[namespace]
		if namespace == "" {
			counts = spent.Deletes
		}
		if limit.Deletes > 0 && due+counts.Since(now.Add(-limit.Per)) > limit.Deletes {
			preview.Notes = append(preview.Notes, fmt.Sprintf("That is more than is left of the cap of %s, so some will wait for another resume.", limit))
			break
		}
	}
	return preview, unread
}

func gravestFirst(a, b Batch) int {
	// An action that is not here comes last.
	order := []policy.Action{policy.Term, policy.EphemeralTerm, policy.KubeletStop, policy.Deadline, aftermath.SuspendJob, aftermath.ShutDownChild, policy.Delete, policy.ForceDelete}
	return cmp.Or(slices.Index(order, b.Action)-slices.Index(order, a.Action), cmp.Compare(a.Action, b.Action), len(b.Pods)-len(a.Pods),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Detail, b.Detail))
}
