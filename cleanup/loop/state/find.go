package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	// mostGuesses bounds the requests for an account that may read many ConfigMaps by name.
	mostGuesses = 10
	// Handover is how long a standby takes at most to lead, once the leader has ended.
	Handover = 8 * time.Second
	// longestCrashLoop is twice the kubelet's longest wait before a restart.
	longestCrashLoop = 10 * time.Minute
	// PollInterval is for whoever waits for the controller to write.
	PollInterval = 100 * time.Millisecond
)

// Source lists and watches such ConfigMaps as they are.
func Source(client *kube.Client, query kube.Query) kube.Source[*corev1.ConfigMap] {
	return kube.ConfigMaps(client, query, func(object *corev1.ConfigMap) *corev1.ConfigMap { return object })
}

func list(ctx context.Context, client *kube.Client, query kube.Query) (found []Install, _ error) {
	objects, _, err := Source(client, query).List(ctx)
	for _, object := range objects {
		if object.Labels[Label] != "" {
			found = append(found, readInstall(object, client.Now()))
		}
	}
	slices.SortFunc(found, func(a, b Install) int { return cmp.Compare(a.Name.String(), b.Name.String()) })
	return found, err
}

// In returns the installs of a namespace, or of all.
func In(ctx context.Context, client *kube.Client, namespace string) ([]Install, error) {
	return list(ctx, client, kube.Query{Namespace: namespace, Labels: Label})
}

// ErrNoInstall is in the error of a search that has found none.
var ErrNoInstall = errors.New("found no install")

// Read returns the install of that ConfigMap.
func Read(ctx context.Context, client *kube.Client, name types.NamespacedName) (Install, error) {
	found, err := list(ctx, client, kube.Named(name.Namespace, name.Name))
	switch {
	case err != nil:
		return Install{}, fmt.Errorf("look for podsweep: %w", err)
	case len(found) == 0:
		return Install{}, fmt.Errorf("%w in namespace %s: no ConfigMap %s has the label %s", ErrNoInstall, name.Namespace, name.Name, Label)
	}
	return found[0], nil
}

// AfterHandover keeps the seconds between two leaders from passing for silence.
func AfterHandover(ctx context.Context, client *kube.Client, install Install) Install {
	// If ctx ends, the last answer stands.
	_ = wait.PollUntilContextTimeout(ctx, PollInterval, Handover, true, func(ctx context.Context) (over bool, err error) {
		if !install.Controller.Ended || !install.Controller.Elects || install.quiet > Handover {
			return true, nil
		}
		again, err := Read(ctx, client, install.Name)
		if err == nil {
			install = again
		}
		return false, err
	})
	return install
}

// Choose returns the one install that may act, or else the only one that is alive, or else the only one.
func Choose(found []Install) (Install, error) {
	for _, counts := range []func(Install) bool{Install.mayAct, Install.Alive} {
		if slices.ContainsFunc(found, counts) {
			found = slices.DeleteFunc(slices.Clone(found), func(i Install) bool { return !counts(i) })
			break
		}
	}
	if len(found) == 1 {
		return found[0], nil
	}
	var choices []string
	for _, install := range found {
		choices = append(choices, fmt.Sprintf("--install %s (%s)", install.Name, install.summary()))
	}
	return Install{}, errors.New("there are several installs, so pick one: " + strings.Join(choices, ", or "))
}

// mayAct also covers one that is between two leaders or keeps crashing, and one whose version gives no sign of life.
// A pause that went to another install in its place would report success, and halt nothing.
func (i Install) mayAct() bool {
	switch c := i.Controller; {
	case c.Beat.IsZero():
		return i.Version != 0
	case c.Ended:
		return c.Elects && i.quiet < Handover
	}
	return i.quiet < longestCrashLoop
}

// summary tells installs apart whose names are hashes.
func (i Install) summary() string {
	line := string(i.Standing().State)
	if s, err := i.Own(); err == nil {
		line = fmt.Sprintf("%s, for %s %s %s", line, cmp.Or(text.Some(s.Namespaces), "all namespaces"), s.NamespaceSelector, s.Selector)
	}
	return text.Clip(strings.Join(strings.Fields(line), " "), MaxReasonBytes)
}

// discover returns the installs in all namespaces or, to an account that may not list those, the ones in the namespaces given.
func discover(ctx context.Context, client *kube.Client, namespaces ...string) ([]Install, error) {
	found, err := In(ctx, client, "")
	if !apierrors.IsForbidden(err) {
		return found, err
	}
	for _, namespace := range sets.List(sets.New(namespaces...).Delete("")) {
		here, err := In(ctx, client, namespace)
		if apierrors.IsForbidden(err) {
			here = grantedByName(ctx, client, namespace)
		} else if err != nil {
			return nil, err
		}
		found = append(found, here...)
	}
	return found, nil
}

// grantedByName learns the ConfigMap's name from the rule that lets every signed-in user read it.
func grantedByName(ctx context.Context, client *kube.Client, namespace string) (found []Install) {
	// Some clusters refuse the review. There is then nothing to go by, which the caller tells of.
	rules, _ := client.Rules(ctx, namespace)
	names := sets.New[string]()
	for _, rule := range rules {
		if slices.Contains(rule.Resources, "configmaps") && slices.Contains(rule.Verbs, "list") {
			names.Insert(rule.ResourceNames...)
		}
	}
	for _, name := range sets.List(names)[:min(len(names), mostGuesses)] {
		if install, err := Read(ctx, client, types.NamespacedName{Namespace: namespace, Name: name}); err == nil {
			found = append(found, install)
		}
	}
	return found
}
