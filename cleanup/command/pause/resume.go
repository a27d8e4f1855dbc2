package pause

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/access"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/policy"
)

// ErrRefused ends the error of a resume that Force lets through.
var ErrRefused = errors.New("--force overrides this")

// Resumption is a Request to resume. To resume GC also lifts the shared cap, and that of the Namespace.
// If the install is in another namespace, only that cap is lifted.
type Resumption struct {
	Request
	// Cap ends no pause, and lifts the cap of the Namespace alone if that is reached.
	Cap bool
	// AllNamespaces lifts the cap of each.
	AllNamespaces bool
	// Settings, if given, are the only ones to resume with.
	Settings string
	// DryRun only shows. Force goes ahead where the settings are about to change, or cannot be shown.
	DryRun, Force bool
}

// Resume shows what will be done, stores a request that holds for the settings shown, and waits until the controller confirms it.
func Resume(ctx context.Context, restConfig *rest.Config, client *kube.Client, log logrus.FieldLogger, r Resumption) (Answer, error) {
	install, err := r.prepare(ctx, client)
	if err != nil {
		return Answer{}, err
	}
	parts, only := r.parts(install)
	preview, err := r.preview(ctx, restConfig, client, log, install, parts, only)
	if err != nil {
		return Answer{}, err
	}
	after := install
	if !r.DryRun {
		if after, err = r.send(ctx, client, install, parts); err != nil {
			return Answer{}, err
		}
	}
	answer, lifted := answerOf(after), install.Asked.Without(install.Asked.Without(parts))
	// A small cap may have been reached again by now.
	answer.CapLifted = !r.DryRun && lifted.AnyCap()
	answer.Settings, answer.Preview = install.Controller.Digest, preview
	return answer, nil
}

// parts are those of a pause that the request lifts. only is the namespace, if it is about no other.
func (r Resumption) parts(install state.Install) (_ policy.Pause, only string) {
	var teams policy.Pause
	if atCap := install.Asked.Teams; r.GC && r.AllNamespaces {
		teams.Teams = atCap
	} else if r.GC && atCap.Has(r.Namespace) {
		teams.Teams = sets.New(r.Namespace)
	}
	switch {
	case r.Namespace != "" && (r.Namespace != install.Name.Namespace || (r.Cap && teams.Any())):
		return teams, r.Namespace
	case r.Cap:
		return teams.And(policy.Pause{Cap: true}), ""
	}
	return teams.And(policy.Pause{Stop: r.Stop, GC: r.GC, Cap: r.GC}), ""
}

// lifts is false for a request that changes nothing, or nothing yet.
func lifts(install state.Install, parts policy.Pause) bool {
	held := install.Asked.And(install.Pause())
	return !install.DryRun && !held.Without(parts).Equal(held)
}

// prepare returns the install, if it is safe to resume.
func (r Resumption) prepare(ctx context.Context, client *kube.Client) (state.Install, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	install, err := r.findToResume(ctx, client)
	if err != nil {
		return install, err
	}
	switch parts, only := r.parts(install); {
	case !parts.Any():
		return install, fmt.Errorf("-n lifts the cap of a namespace, and %s does not have %s at its cap: to end a pause, leave out -n", install.Name, only)
	case lifts(install, parts) && !r.Force:
		if install, err = settled(ctx, client, install); err != nil {
			return install, fmt.Errorf("%w; %w", err, ErrRefused)
		}
	}
	if r.Settings != "" && r.Settings != install.Controller.Digest {
		return install, fmt.Errorf("%s no longer has the settings %s: see what it would do now with podsweep resume --dry-run", install.Name, r.Settings)
	}
	return install, nil
}

func (r Resumption) preview(ctx context.Context, restConfig *rest.Config, client *kube.Client, log logrus.FieldLogger, install state.Install, parts policy.Pause, only string) (*status.Preview, error) {
	if !lifts(install, parts) {
		return &status.Preview{Due: []status.Batch{}}, nil
	}
	// A pause that is stored is about to be in force.
	install.SetPause(install.Pause().And(install.Asked))
	preview, err := status.Preview{}, errors.New("no controller is alive")
	if install.Acts() {
		preview, err = status.OnResume(ctx, restConfig, client, log, install, install.Pause().Without(parts), only)
	}
	switch {
	case err == nil:
		return &preview, nil
	case r.DryRun:
		return nil, fmt.Errorf("show what would be done: %w", err)
	case ctx.Err() != nil || (!r.Force && !apierrors.IsForbidden(err) && !errors.Is(err, access.ErrDenied)):
		return nil, fmt.Errorf("show what would be done: %w; %w", err, ErrRefused)
	}
	// The right to the ConfigMap is enough to resume.
	log.WithError(err).Error("Resuming without a preview")
	return nil, nil
}

func (r Resumption) send(ctx context.Context, client *kube.Client, install state.Install, parts policy.Pause) (state.Install, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	// The preview takes a while, and a pause that has come meanwhile is not the one to end.
	if latest, err := state.Read(ctx, client, install.Name); err != nil {
		return install, err
	} else if latest.Requested() != install.Requested() || latest.Asked.Without(install.Asked).Without(policy.Pause{Teams: latest.Asked.Teams}).Any() {
		return install, fmt.Errorf("the pause of %s has changed meanwhile, so nothing was resumed: %s", install.Name, latest.Standing().Message)
	}
	terms := state.Terms{Requested: now(), Digest: install.Controller.Digest, Force: r.Force}
	encoded, err := json.Marshal(terms)
	if err != nil {
		return install, err
	}
	data, left := state.Set(parts, false), install.Asked.Without(parts)
	data[state.ResumeKey] = string(encoded)
	// The reason of a pause that goes on is kept.
	if !left.Stop && !left.GC {
		data[state.ReasonKey] = ""
	}
	if err := store(ctx, client, install, data, terms.Requested); err != nil {
		return install, err
	}
	if install.DryRun {
		// A spare that is left only makes the next controller start paused.
		_ = state.ChangeSpare(ctx, client, install.Name, func(spare state.Spare) state.Spare {
			spare.Pause = spare.Pause.Without(parts)
			return spare
		})
	}

	after, err := confirmation(ctx, client, install)
	switch {
	case err != nil:
		return after, err
	case after.Refused == terms.Requested:
		return after, fmt.Errorf("%s stays paused: %s", install.Name, after.Reason)
	case (parts.Stop && after.Asked.Stop) || (parts.GC && after.Asked.GC):
		return after, undone(install)
	}
	return after, nil
}
