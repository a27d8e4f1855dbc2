package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Demo installs only what the demo needs, and builds test/demo into Programs.Built.
func Demo(ctx context.Context) (Programs, error) {
	if os.Getenv("ARGO") != "" || os.Getenv("ARGO_DIR") != "" {
		return Programs{}, errors.New("the demo runs the Argo release in go.mod: unset ARGO and ARGO_DIR")
	}
	p, err := locate(ctx)
	if err != nil {
		return p, err
	}
	err = p.install(ctx, p.debian, p.kubernetes, p.workspace)
	return p, err
}

// workspace builds Argo's source together with the checkout, so that the libraries which they share are compiled once.
// Those are then podsweep's versions. The tests compare podsweep with Argo as it is released, and so use buildArgo.
func (p *Programs) workspace(ctx context.Context) error {
	const argoV3 = argoRepository + "/v3"
	argo, err := downloadArgo(ctx, argoV3)
	if err != nil {
		return err
	}
	p.Built += "-demo"
	p.Argo, p.ArgoSource = p.Built, filepath.Join(p.Cache, "argo-source-"+argo.Version)
	if !holds(p.ArgoSource, "go.mod") {
		if err := fill(p.ArgoSource, argo.copyTo); err != nil {
			return err
		}
	}
	work := filepath.Join(p.Built, "go.work")
	if err := errors.Join(os.MkdirAll(p.Built, 0o755), os.RemoveAll(work)); err != nil {
		return err
	}
	env := []string{"GOWORK=" + work}
	if err := run(ctx, p.Built, env, "go", "work", "init", p.Checkout, p.ArgoSource); err != nil {
		return err
	}
	return goBuild{
		what: fmt.Sprintf("Argo Workflows %s and podsweep", argo.Version), dir: p.Checkout, env: env, bin: p.Built,
		// The demo has no need of speed or of a debugger, and optimising takes much of the compiler's time.
		flags:    []string{"-gcflags=all=-N -l -dwarf=false"},
		packages: []string{"./cmd/podsweep", "./test/sidecar", "./test/demo", argoV3 + "/cmd/workflow-controller", argoV3 + "/cmd/argoexec"},
	}.run(ctx)
}
