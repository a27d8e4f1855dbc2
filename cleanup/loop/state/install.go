package state

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podsweep/podsweep/cleanup/policy"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

// Install is what a podsweep in the cluster has published. Its texts come from the cluster.
type Install struct {
	Name types.NamespacedName
	// InForce is what its controller has confirmed. In a dry run there is none.
	InForce
	// Settings is a config file. It is empty until a controller has run.
	Settings string
	// DryRun is true if the chart says that the controller writes nothing, and so gives no sign of life either.
	DryRun bool
	// Asked is the pause that is stored, which a controller may have yet to obey.
	Asked  policy.Pause
	Reason string

	// quiet is how long before the read the controller last wrote.
	quiet time.Duration
	data  map[string]string
}

func readInstall(object *corev1.ConfigMap, now time.Time) Install {
	data := object.Data
	// What does not parse confirms nothing.
	s, _ := ReadInForce(data)
	s.DeletionPaused = text.Clip(s.DeletionPaused, MaxReasonBytes)
	install := Install{
		Name: types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, InForce: s, Settings: cmp.Or(s.Controller.Settings, data[SettingsKey]),
		Asked: ReadPause(data, s.Pause()), Reason: text.Clip(data[ReasonKey], MaxReasonBytes), quiet: now.Sub(s.Controller.Beat), data: data,
	}
	if data[DryRunKey] != "" && (!install.Acts() || !s.Controller.BesideDryRun) {
		install.InForce, install.Settings, install.DryRun = InForce{}, data[DryRunKey], true
	}
	return install
}

// Acts reports whether a controller that can write is alive.
func (i Install) Acts() bool {
	return !i.Controller.Beat.IsZero() && !i.Controller.Ended && i.quiet.Abs() < silentAfter
}

// Alive takes the chart's word for a dry run.
func (i Install) Alive() bool { return i.Acts() || i.DryRun }

// Outdated reports whether the chart has been applied with other values than the controller runs with.
func (i Install) Outdated() bool { return i.Acts() && Outdated(i.data, i.Controller.Revision) }

// Outdated is the same for a controller that knows its own revision.
func Outdated(data map[string]string, revision string) bool {
	return data[RevisionKey] != "" && data[RevisionKey] != revision
}

// Requested is the time of the last pause or resume, as it was written.
func (i Install) Requested() string { return text.Clip(i.data[RequestedKey], MaxReasonBytes) }

// Confirms reports whether the controller has dealt with the last pause or resume.
func (i Install) Confirms() bool { return i.Confirmed == i.Requested() }

// Own returns the settings as they were published.
func (i Install) Own() (settings.Settings, error) { return settings.NewInput().Adopt(i.Settings) }

// MayServe reports whether it serves one of the namespaces, or may for all that is known. None means all.
func (i Install) MayServe(namespaces []string) bool {
	own, err := i.Own()
	return err != nil || own.SharesANamespace(settings.Settings{Namespaces: namespaces})
}

// SharesPods is false for two shards.
func (i Install) SharesPods(other Install) bool {
	ours, ourErr := i.Own()
	theirs, theirErr := other.Own()
	return ourErr != nil || theirErr != nil || ours.SharesPods(theirs)
}

// MayNotRead reports whether the controller lacks the right to read that Namespace.
func (i Install) MayNotRead(namespace string) bool {
	return i.IgnoresNamespaces && (i.UnreadNamespaces == "" || strings.Contains(","+i.UnreadNamespaces+",", ","+namespace+","))
}

// Learned returns what earlier pods have shown the controller.
func (i Install) Learned() policy.Learned {
	return policy.Learned{Unpatchable: setOf(newest(strings.Fields(i.data[UnpatchableKey]))), Kinds: parseKinds(i.data[SidecarsKey]).byKind()}
}
