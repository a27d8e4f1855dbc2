package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const installCheck = "Install"

// checkInstalls says what the podsweeps of the scope are doing. One that is silent counts unless another has taken its place.
func (d doctor) checkInstalls(ctx context.Context) {
	finder := state.Finder{Adopt: settings.NewInput().Adopt}
	if d.scope.State.Name != "" {
		finder.Install = d.scope.State
	}
	installs, err := finder.Current(ctx, d.client, d.scope.Settings)
	if finder.Install.Name == "" {
		installs = slices.DeleteFunc(installs, func(i state.Install) bool { return !i.MayServe(d.scope.Namespaces) })
	}
	alive := slices.DeleteFunc(slices.Clone(installs), func(i state.Install) bool { return !i.Alive() })
	installs = slices.DeleteFunc(installs, func(i state.Install) bool { return !i.Alive() && slices.ContainsFunc(alive, i.SharesPods) })
	switch {
	case len(alive) == 0 && !d.scope.Writes():
		d.found(Finding{installCheck, Warn, "these settings only observe, and change nothing", remedyFor(state.Observing)})
	case errors.Is(err, state.ErrNoInstall):
		d.found(Finding{installCheck, Warn, err.Error(), remedyFor(state.Silent)})
	case err != nil:
		d.found(Finding{installCheck, Skip, err.Error(), "grant list on podsweep's state ConfigMap"})
	case len(installs) == 0:
		d.found(Finding{installCheck, Skip, "found no podsweep", "if one is installed, name its ConfigMap with --state-configmap NAMESPACE/NAME"})
	default:
		for _, install := range installs {
			d.found(judgeInstall(install))
		}
	}
}

func judgeInstall(install state.Install) Finding {
	switch standing := install.Standing(); {
	case standing.State != state.Running:
		return Finding{installCheck, Warn, standing.Message, remedyFor(standing.State)}
	case install.Asked.Any():
		return Finding{installCheck, Warn, standing.Message, "if that lasts, delete its pod: the next one starts paused"}
	default:
		return Finding{installCheck, Pass, standing.Message, ""}
	}
}

func remedyFor(condition state.Condition) string {
	switch condition {
	case state.Running:
	case state.Observing:
		return "when you are ready, turn off --dry-run, and set --stop and --gc to enforce or off (Helm: config.dryRun, config.stop, config.gc)"
	case state.AtCap:
		return "check podsweep resume --cap --dry-run, and run podsweep resume --cap; add -n NAMESPACE for the cap of a namespace"
	case state.Paused:
		return "check podsweep resume --dry-run, and run podsweep resume"
	case state.Silent:
		return "check that its pod runs and is not scaled to 0, and read its log; if it is no longer installed, delete that ConfigMap"
	}
	return ""
}
