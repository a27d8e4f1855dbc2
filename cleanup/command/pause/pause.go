// Package pause is podsweep pause and podsweep resume: it stores the request, and waits for the controller to confirm it.
package pause

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

const confirmInterval = 100 * time.Millisecond

// Request is a pause or a resume.
type Request struct {
	// Install is its state ConfigMap. With no name, there must be just one in the namespace.
	Install types.NamespacedName
	// Anywhere looks in all namespaces, and in that one only if that is not allowed.
	Anywhere bool

	Resume bool
	// Stop and GC are the halves that it is about. To resume GC also resumes what the cap has paused.
	Stop, GC bool
	Reason   string
}

// Answer is an install's state once it has confirmed a Request.
type Answer struct {
	// Install is the ConfigMap, as NAMESPACE/NAME.
	Install    string `json:"install"`
	StopPaused bool   `json:"stopPaused"`
	GCPaused   bool   `json:"gcPaused"`
	CapReached bool   `json:"capReached"`
	// CapLifted is true if the request resumed deletes that had reached the cap.
	CapLifted bool `json:"capLifted,omitempty"`
	// Reason may hold text from the cluster.
	Reason string `json:"reason,omitempty"`
	// DryRun is true for an install that writes nothing, and so no confirmation either.
	DryRun bool `json:"dryRun,omitempty"`
}

// Send stores the request, and waits until the controller confirms it or ctx ends.
func Send(ctx context.Context, client *kube.Client, r Request) (Answer, error) {
	if len(r.Reason) > state.MaxReasonBytes {
		return Answer{}, fmt.Errorf("the reason is longer than %d bytes", state.MaxReasonBytes)
	}
	install, err := state.Find(ctx, client, r.Install, r.Anywhere)
	if err != nil {
		return Answer{}, err
	}
	before := state.ReadPause(install.Data, policy.Pause{})
	part := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.Name}, Data: r.data(before)}
	if found, err := client.PatchConfigMap(ctx, part); err != nil {
		return Answer{}, err
	} else if !found {
		return Answer{}, fmt.Errorf("ConfigMap %s has just been deleted", nameOf(install))
	}

	var answer Answer
	var readErr error
	err = wait.PollUntilContextCancel(ctx, confirmInterval, true, func(ctx context.Context) (confirmed bool, _ error) {
		now, err := state.Find(ctx, client, types.NamespacedName{Namespace: install.Namespace, Name: install.Name}, false)
		if ctx.Err() == nil {
			readErr = err
		}
		if err == nil {
			answer, confirmed = readAnswer(now)
		}
		return confirmed, nil
	})
	switch {
	case err != nil && readErr != nil:
		return Answer{}, fmt.Errorf("the request is stored in ConfigMap %s, but no confirmation could be read: %w", nameOf(install), readErr)
	case err != nil:
		return Answer{}, fmt.Errorf("the request is stored in ConfigMap %s, but no controller has confirmed it: "+
			"a controller that starts later will obey it; a running one may not reach the API server, so read its log or scale it to 0", nameOf(install))
	case (r.Stop && answer.StopPaused == r.Resume) || (r.GC && answer.GCPaused == r.Resume):
		return Answer{}, fmt.Errorf("someone else has undone the request in ConfigMap %s", nameOf(install))
	}
	answer.CapLifted = r.Resume && r.GC && before.Cap && !answer.CapReached
	return answer, nil
}

func (r Request) data(before policy.Pause) map[string]string {
	data := map[string]string{state.RequestedKey: time.Now().UTC().Format(time.RFC3339Nano)}
	for key, asked := range map[string]bool{state.StopKey: r.Stop, state.GCKey: r.GC, state.CapKey: r.GC && r.Resume} {
		if asked {
			data[key] = strconv.FormatBool(!r.Resume)
		}
	}
	// The reason of a pause that goes on is kept.
	goesOn := (before.Stop && (!r.Resume || !r.Stop)) || (before.GC && (!r.Resume || !r.GC))
	if r.Reason != "" || !goesOn {
		data[state.ReasonKey] = r.Reason
	}
	return data
}

func readAnswer(install *corev1.ConfigMap) (_ Answer, confirmed bool) {
	paused := state.ReadPause(install.Data, policy.Pause{})
	answer := Answer{
		Install: nameOf(install), StopPaused: paused.Stop, GCPaused: paused.GC, CapReached: paused.Cap,
		Reason: install.Data[state.ReasonKey], DryRun: install.Data[state.DryRunKey] != "",
	}
	s, err := state.ReadInForce(install.Data)
	return answer, answer.DryRun || (err == nil && s.Confirmed != "" && s.Confirmed == install.Data[state.RequestedKey])
}

func nameOf(object *corev1.ConfigMap) string { return object.Namespace + "/" + object.Name }
