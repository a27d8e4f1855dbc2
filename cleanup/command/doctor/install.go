package doctor

import (
	"context"
	"errors"
	"slices"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const installCheck = "Install"

// checkInstalls says what the podsweeps of the scope are doing. One that is silent counts only if none is alive.
func (d doctor) checkInstalls(ctx context.Context) {
	finder := state.Finder{Adopt: settings.NewInput().Adopt}
	if d.scope.State.Name != "" {
		finder.Install = d.scope.State
	}
	installs, err := finder.Current(ctx, d.client, d.scope.Settings)
	if finder.Install.Name == "" {
		installs = slices.DeleteFunc(installs, func(i state.Install) bool { return !i.MayServe(d.scope.Namespaces) })
	}
	if slices.ContainsFunc(installs, state.Install.Alive) {
		installs = slices.DeleteFunc(installs, func(i state.Install) bool { return !i.Alive() })
	}
	switch {
	case (err != nil || len(installs) == 0) && !d.scope.Writes():
		d.found(Finding{installCheck, Warn, "these settings only observe, and change nothing", remedyFor(state.Observing)})
	case errors.Is(err, state.ErrNoInstall):
		d.found(Finding{installCheck, Warn, err.Error(), remedyFor(state.Silent)})
	case err != nil:
		d.found(Finding{installCheck, Skip, err.Error(), "grant list on podsweep's state ConfigMap"})
	case len(installs) == 0:
		d.found(Finding{installCheck, Skip, "found no podsweep", "if one is installed, name its ConfigMap with --state-configmap NAMESPACE/NAME"})
	default:
		for _, install := range installs {
			standing, verdict := install.Standing(), Warn
			if standing.State == state.Running {
				verdict = Pass
			}
			d.found(Finding{installCheck, verdict, standing.Message, remedyFor(standing.State)})
		}
	}
}

func remedyFor(condition state.Condition) string {
	switch condition {
	case state.Running:
	case state.Observing:
		return "when you are ready, turn off --dry-run, and set --stop and --gc to enforce or off (Helm: config.dryRun, config.stop, config.gc)"
	case state.AtCap:
		return "check podsweep resume --dry-run, and run podsweep resume; add -n NAMESPACE for the cap of a namespace"
	case state.Paused:
		return "check podsweep resume --dry-run, and run podsweep resume"
	case state.Silent:
		return "check that its pod runs and is not scaled to 0, and read its log"
	}
	return ""
}
