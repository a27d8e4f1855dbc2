package state

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/text"
)

// mostGuesses bounds the requests for an account that may read many ConfigMaps by name.
const mostGuesses = 10

// Install is what a podsweep in the cluster has published. Its texts come from the cluster.
type Install struct {
	Name types.NamespacedName
	Made time.Time
	// Settings is a config file. It is empty until a controller has run.
	Settings string
	DryRun   bool

	Pause                         policy.Pause
	Reason                        string
	Doubt                         string
	IgnoresNamespaces             bool
	unread, unpatchable, sidecars string
}

// MayNotRead reports whether the controller lacks the right to read that Namespace.
func (i Install) MayNotRead(namespace string) bool {
	return i.IgnoresNamespaces && (i.unread == "" || strings.Contains(","+i.unread+",", ","+namespace+","))
}

// Learned returns what earlier pods have shown the controller.
func (i Install) Learned() policy.Learned {
	return policy.Learned{Unpatchable: setOf(newest(strings.Fields(i.unpatchable))), Kinds: parseKinds(i.sidecars).byKind()}
}

func readInstall(object *corev1.ConfigMap) Install {
	data := object.Data
	install := Install{
		Name: types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, Made: object.CreationTimestamp.Time,
		Settings: cmp.Or(data[DryRunKey], data[SettingsKey]), DryRun: data[DryRunKey] != "", unpatchable: data[UnpatchableKey],
		sidecars: data[SidecarsKey],
	}
	// In a dry run, the rest is what an earlier controller left.
	if !install.DryRun {
		s, _ := ReadInForce(data)
		install.Pause, install.Reason = ReadPause(data, policy.Pause{}), text.Clip(data[ReasonKey], MaxReasonBytes)
		install.Doubt, install.IgnoresNamespaces, install.unread = text.Clip(s.DeletionPaused, MaxReasonBytes), s.IgnoresNamespaces, s.UnreadNamespaces
	}
	return install
}

// ReadInstall reads the install of that ConfigMap.
func ReadInstall(ctx context.Context, client *kube.Client, name types.NamespacedName) (Install, error) {
	object, err := Find(ctx, client, name, false)
	if err != nil {
		return Install{}, err
	}
	return readInstall(object), nil
}

// discover returns the installs in all namespaces or, to an account that may not list those, the ones in the namespaces given.
func discover(ctx context.Context, client *kube.Client, namespaces ...string) ([]Install, error) {
	found, _, err := kube.ConfigMaps(client, kube.Query{Labels: Label}, readInstall).List(ctx)
	if !apierrors.IsForbidden(err) {
		return found, err
	}
	for _, namespace := range sets.List(sets.New(namespaces...).Delete("")) {
		here, _, err := kube.ConfigMaps(client, kube.Query{Namespace: namespace, Labels: Label}, readInstall).List(ctx)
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
		if install, err := ReadInstall(ctx, client, types.NamespacedName{Namespace: namespace, Name: name}); err == nil {
			found = append(found, install)
		}
	}
	return found
}
