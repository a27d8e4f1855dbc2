package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	maxReasonBytes  = 1024
	confirmInterval = 100 * time.Millisecond
)

// Request is a pause or a resume.
type Request struct {
	// Namespace and Name are those of the install's ConfigMap. With no name, there must be just one there.
	Namespace, Name string
	// Anywhere looks in all namespaces, and in Namespace only if that is not allowed.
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
	if len(r.Reason) > maxReasonBytes {
		return Answer{}, fmt.Errorf("the reason is longer than %d bytes", maxReasonBytes)
	}
	install, err := find(ctx, client, r)
	if err != nil {
		return Answer{}, err
	}
	before := readBrake(install.Data, policy.Brake{})
	part := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: install.Namespace, Name: install.Name}, Data: r.data(before)}
	if found, err := client.PatchConfigMap(ctx, part); err != nil {
		return Answer{}, err
	} else if !found {
		return Answer{}, fmt.Errorf("ConfigMap %s has just been deleted", nameOf(install))
	}

	var answer Answer
	var readErr error
	err = wait.PollUntilContextCancel(ctx, confirmInterval, true, func(ctx context.Context) (confirmed bool, _ error) {
		now, err := find(ctx, client, Request{Namespace: install.Namespace, Name: install.Name})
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

func (r Request) data(before policy.Brake) map[string]string {
	data := map[string]string{requestedKey: time.Now().UTC().Format(time.RFC3339Nano)}
	for key, asked := range map[string]bool{stopKey: r.Stop, gcKey: r.GC, capKey: r.GC && r.Resume} {
		if asked {
			data[key] = strconv.FormatBool(!r.Resume)
		}
	}
	// The reason of a pause that goes on is kept.
	goesOn := (before.Stop && (!r.Resume || !r.Stop)) || (before.GC && (!r.Resume || !r.GC))
	if r.Reason != "" || !goesOn {
		data[reasonKey] = r.Reason
	}
	return data
}

func readAnswer(install *corev1.ConfigMap) (_ Answer, confirmed bool) {
	brake := readBrake(install.Data, policy.Brake{})
	answer := Answer{
		Install: nameOf(install), StopPaused: brake.Stop, GCPaused: brake.GC, CapReached: brake.Cap,
		Reason: install.Data[reasonKey], DryRun: install.Data[dryRunKey] != "",
	}
	s, err := readState(install.Data)
	return answer, answer.DryRun || (err == nil && s.Confirmed != "" && s.Confirmed == install.Data[requestedKey])
}

func find(ctx context.Context, client *kube.Client, r Request) (*corev1.ConfigMap, error) {
	scope := kube.Scope{Namespace: r.Namespace, Labels: label}
	if r.Name != "" {
		scope = kube.Named(r.Namespace, r.Name)
	} else if r.Anywhere {
		scope.Namespace = ""
	}
	found, _, err := whole(client, scope).List(ctx)
	switch {
	case apierrors.IsForbidden(err) && scope.Namespace == "":
		r.Anywhere = false
		return find(ctx, client, r)
	case apierrors.IsForbidden(err) && r.Name == "":
		return nil, fmt.Errorf("look for podsweep: %w: name its ConfigMap with --install NAMESPACE/NAME", err)
	case err != nil:
		return nil, fmt.Errorf("look for podsweep: %w", err)
	case len(found) == 1 && found[0].Labels[label] != "":
		return found[0], nil
	case len(found) > 1:
		var choices []string
		for _, install := range found {
			choices = append(choices, fmt.Sprintf("--install %s (%s)", nameOf(install), summary(install)))
		}
		return nil, errors.New("there are several installs, so pick one: " + strings.Join(choices, ", or "))
	}
	where := "any namespace"
	if scope.Namespace != "" {
		where = "namespace " + scope.Namespace
	}
	return nil, fmt.Errorf("found no install in %s: no %s has the label %s; a podsweep without one can only be halted by scaling it to 0",
		where, strings.TrimSpace("ConfigMap "+r.Name), label)
}

// summary tells installs apart whose names are hashes. One that no longer runs leaves its ConfigMap behind.
func summary(install *corev1.ConfigMap) string {
	line := "made " + duration.HumanDuration(time.Since(install.CreationTimestamp.Time)) + " ago"
	var p published
	if yaml.Unmarshal([]byte(cmp.Or(install.Data[dryRunKey], install.Data[settingsKey])), &p) != nil || p.Version == 0 {
		return line
	}
	return text.Clip(strings.Join(strings.Fields(fmt.Sprintf("%s, for %s %s %s",
		line, cmp.Or(text.Some(p.Namespaces), "all namespaces"), p.NamespaceSelector, p.Selector)), " "), maxReasonBytes)
}

func nameOf(object *corev1.ConfigMap) string { return object.Namespace + "/" + object.Name }
