package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Source lists and watches such ConfigMaps as they are.
func Source(client *kube.Client, query kube.Query) kube.Source[*corev1.ConfigMap] {
	return kube.ConfigMaps(client, query, func(object *corev1.ConfigMap) *corev1.ConfigMap { return object })
}

// Find returns the one install's ConfigMap that has the name, or else that is in its namespace.
// With anywhere it looks in all namespaces, and in that one only if that is not allowed.
func Find(ctx context.Context, client *kube.Client, name types.NamespacedName, anywhere bool) (*corev1.ConfigMap, error) {
	query := kube.Query{Namespace: name.Namespace, Labels: Label}
	if name.Name != "" {
		query = kube.Named(name.Namespace, name.Name)
	} else if anywhere {
		query.Namespace = ""
	}
	found, _, err := Source(client, query).List(ctx)
	switch {
	case apierrors.IsForbidden(err) && query.Namespace == "":
		return Find(ctx, client, name, false)
	case apierrors.IsForbidden(err) && name.Name == "":
		return nil, fmt.Errorf("look for podsweep: %w: name its ConfigMap with --install NAMESPACE/NAME", err)
	case err != nil:
		return nil, fmt.Errorf("look for podsweep: %w", err)
	case len(found) == 1 && found[0].Labels[Label] != "":
		return found[0], nil
	case len(found) > 1:
		var choices []string
		for _, install := range found {
			choices = append(choices, fmt.Sprintf("--install %s/%s (%s)", install.Namespace, install.Name, summary(install)))
		}
		return nil, errors.New("there are several installs, so pick one: " + strings.Join(choices, ", or "))
	}
	where := "any namespace"
	if query.Namespace != "" {
		where = "namespace " + query.Namespace
	}
	return nil, fmt.Errorf("found no install in %s: no %s has the label %s; a podsweep without one can only be halted by scaling it to 0",
		where, strings.TrimSpace("ConfigMap "+name.Name), Label)
}

// summary tells installs apart whose names are hashes. One that no longer runs leaves its ConfigMap behind.
func summary(install *corev1.ConfigMap) string {
	line := "made " + duration.HumanDuration(time.Since(install.CreationTimestamp.Time)) + " ago"
	s, err := settings.NewInput().Adopt(readInstall(install).Settings)
	if err != nil {
		return line
	}
	return text.Clip(strings.Join(strings.Fields(fmt.Sprintf("%s, for %s %s %s",
		line, cmp.Or(text.Some(s.Namespaces), "all namespaces"), s.NamespaceSelector, s.Selector)), " "), MaxReasonBytes)
}
