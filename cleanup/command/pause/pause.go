// Package pause is podsweep pause and podsweep resume: it stores the request, and waits for the controller to confirm it.
package pause

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// sparePatience bounds the write that is still made after an interrupt.
const sparePatience = 5 * time.Second

// Request is what a pause and a resume have in common.
type Request struct {
	// Install is its state ConfigMap. With no name, it is looked for in the namespace.
	Install types.NamespacedName
	// Namespace is the one that was given, if any. Without, the install is looked for in all namespaces first.
	Namespace string
	// Stop and GC are the halves that it is about.
	Stop, GC bool
	// Timeout is the wait for the confirmation.
	Timeout time.Duration
}

// Answer is an install's state once it has confirmed a Request.
type Answer struct {
	// Install is the ConfigMap, as NAMESPACE/NAME.
	Install    string `json:"install"`
	StopPaused bool   `json:"stopPaused"`
	GCPaused   bool   `json:"gcPaused"`
	CapReached bool   `json:"capReached"`
	// NamespacesAtCap have used up their own cap.
	NamespacesAtCap []string `json:"namespacesAtCap,omitempty"`
	// CapLifted is true if the request resumed deletes that had reached a cap.
	CapLifted bool `json:"capLifted,omitempty"`
	// Reason may hold text from the cluster.
	Reason string `json:"reason,omitempty"`
	// DryRun is true for an install that writes nothing, and so no confirmation either.
	DryRun bool `json:"dryRun,omitempty"`
	// Settings stands for those that Preview was made with.
	Settings string          `json:"settings,omitempty"`
	Preview  *status.Preview `json:"preview,omitempty"`
}

func answerOf(install state.Install) Answer {
	asked := install.Asked
	answer := Answer{Install: install.Name.String(), StopPaused: asked.Stop, GCPaused: asked.GC, CapReached: asked.Cap, Reason: install.Reason, DryRun: install.DryRun}
	if len(asked.Teams) > 0 {
		answer.NamespacesAtCap = sets.List(asked.Teams)
	}
	return answer
}

// Pause stores the request, and waits until the controller confirms it.
func Pause(ctx context.Context, client *kube.Client, r Request, reason string) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	install, err := r.find(ctx, client)
	if err != nil {
		return Answer{}, err
	}
	parts, reason := policy.Pause{Stop: r.Stop, GC: r.GC}, text.Clip(strings.ToValidUTF8(reason, "\uFFFD"), state.MaxReasonBytes)
	data := state.Set(parts, true)
	// The reason of a pause that goes on is kept.
	if reason != "" || (!install.Asked.Stop && !install.Asked.GC) {
		data[state.ReasonKey] = reason
	}
	if err := store(ctx, client, install, data, now()); err != nil {
		return Answer{}, err
	}

	// A controller that has confirmed the pause keeps the spare itself.
	keepSpare := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sparePatience)
		defer cancel()
		err := state.ChangeSpare(ctx, client, install.Name, func(spare state.Spare) state.Spare {
			return state.Spare{Pause: spare.Pause.And(install.Asked).And(parts), Reason: cmp.Or(reason, install.Reason, spare.Reason)}
		})
		if err != nil {
			return fmt.Errorf("the pause has no spare, so a sync that replaces that ConfigMap would end it: %w", err)
		}
		return nil
	}
	if !install.Acts() {
		// It is tried again below, where its failure matters.
		_ = keepSpare()
	}
	confirmed, err := confirmation(ctx, client, install)
	switch {
	case err != nil:
		return Answer{}, errors.Join(err, keepSpare())
	case parts.Without(confirmed.Asked).Any():
		return Answer{}, undone(install)
	}
	return answerOf(confirmed), nil
}

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

func store(ctx context.Context, client *kube.Client, install state.Install, data map[string]string, requested string) error {
	part := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: install.Name.Namespace, Name: install.Name.Name},
		Data:       map[string]string{state.RequestedKey: requested, state.ResumeKey: ""},
	}
	maps.Copy(part.Data, data)
	found, err := client.PatchConfigMap(ctx, part)
	if err == nil && !found {
		return fmt.Errorf("ConfigMap %s has just been deleted", install.Name)
	}
	return err
}

// confirmation returns the install once it has dealt with the last request, or fails when ctx ends.
func confirmation(ctx context.Context, client *kube.Client, install state.Install) (state.Install, error) {
	var readErr error
	err := wait.PollUntilContextCancel(ctx, state.PollInterval, true, func(ctx context.Context) (confirmed bool, _ error) {
		now, err := state.Read(ctx, client, install.Name)
		if ctx.Err() == nil {
			readErr = err
		}
		if err == nil {
			install = now
		}
		return err == nil && (now.DryRun || (now.Requested() != "" && now.Confirms())), nil
	})
	switch {
	case err == nil:
		return install, nil
	case readErr != nil:
		return install, fmt.Errorf("the request is stored in ConfigMap %s, but no confirmation could be read: %w", install.Name, readErr)
	}
	restart := "restart it"
	if namespace, pod, inPod := strings.Cut(install.Controller.Pod, "/"); inPod && !install.Controller.Ended {
		restart += fmt.Sprintf(": kubectl delete pod -n %q %q", namespace, pod)
	}
	return install, fmt.Errorf("the request is stored in ConfigMap %s, but no controller has confirmed it: one that starts later will obey it, so if one runs, %s", install.Name, restart)
}

func undone(install state.Install) error {
	return fmt.Errorf("someone else has undone the request in ConfigMap %s", install.Name)
}
