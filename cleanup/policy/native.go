package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/podsweep/podsweep/cleanup/facts/argo"
	"github.com/podsweep/podsweep/cleanup/facts/sidecar"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/executor"
)

// NativeMode says whether the webhook moves a pod's sidecars, only notes them, or leaves the pod. observe is the operator's word for the webhook.
func NativeMode(pod argo.Draft, teamSettings, observe bool) settings.Mode {
	mode := settings.Enforce
	switch {
	case pod.Kind != argo.StepPod && pod.Kind != argo.ArtifactGCPod:
		return settings.Off
	case observe:
		mode = settings.Observe
	}
	if teamSettings {
		// A move has the kubelet stop the sidecar, so the team's word on stops covers it.
		return mode.AtMost(settings.Mode(pod.TeamStop))
	}
	return mode
}

// Natives returns the sidecars that the webhook makes native, in the order in which they are to start. The kubelet stops them in reverse.
func Natives(pod argo.Draft) []string {
	// A collector that sees the other processes may wait for them to end, as Katib's does. A native sidecar would wait for it in turn.
	wouldDeadlock := pod.SharesProcesses && slices.ContainsFunc(pod.Sidecars, func(s argo.DraftSidecar) bool { return s.Traits.Stop == executor.StopNever })
	wanted := func(s argo.DraftSidecar) bool {
		return s.Movable && !wouldDeadlock && (requested(s) || safeByDefault(pod, s))
	}
	// A native sidecar starts before an ordinary proxy and stops after it, and so has no network at either end.
	networkStays := slices.ContainsFunc(pod.Sidecars, func(s argo.DraftSidecar) bool { return s.Traits.Network && !wanted(s) })
	chosen := slices.DeleteFunc(slices.Clone(pod.Sidecars), func(s argo.DraftSidecar) bool {
		return !wanted(s) || (networkStays && !requested(s))
	})

	slices.SortStableFunc(chosen, func(a, b argo.DraftSidecar) int { return cmp.Compare(startRank(a.Traits), startRank(b.Traits)) })
	var names []string
	for _, s := range chosen {
		names = append(names, s.Name)
	}
	return names
}

func requested(s argo.DraftSidecar) bool { return s.Traits.Native == sidecar.NativeByRequest }

// safeByDefault follows a built-in recipe, except where Argo might do worse with a native sidecar.
func safeByDefault(pod argo.Draft, s argo.DraftSidecar) bool {
	// Argo starts a daemon's clients once its ordinary containers are ready.
	clientsComeEarly := pod.MayBeDaemon && s.StartsUnready
	// An unknown sidecar may be a proxy that this one needs in order to start, and would itself start only afterwards.
	mayDeadlock := s.HoldsStart && !s.Traits.Mesh &&
		slices.ContainsFunc(pod.Sidecars, func(other argo.DraftSidecar) bool { return !other.Traits.Known })
	return s.Traits.Native == sidecar.NativeByDefault && pod.InitExit != argo.InitExitFails && !clientsComeEarly && !mayDeadlock
}

func startRank(t sidecar.Traits) int {
	switch {
	case t.Mesh:
		return 0
	case t.Network:
		return 1
	}
	return 2
}

// webhookRemedy is for a stop that is stuck on sidecars which no signal ends well.
func (s situation) webhookRemedy(d Plan) string {
	if !d.Stuck || !d.nativeWouldHelp {
		return ""
	}
	cured := s.containers(func(c argo.Container) bool {
		return c.Movable && c.Traits.Stop != executor.StopNever && slices.Contains(d.Containers, c.Name)
	})
	if len(cured) == 0 {
		return ""
	}
	return offerWebhook(argo.ContainerNames(cured))
}

func offerWebhook(sidecars []string) string {
	return "podsweep webhook can prevent this in new pods: if docs/sidecars.md shows that to be safe, set webhook.enabled and annotate them " +
		sidecar.NativeKey + ": " + strings.Join(sidecars, ",") + "."
}
