package install

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// Demo installs only what the demo needs. Programs.Built is empty until BuildDemo has filled it.
func Demo(ctx context.Context) (Programs, error) {
	if os.Getenv("ARGO") != "" || os.Getenv("ARGO_DIR") != "" {
		return Programs{}, errors.New("the demo runs the Argo release in go.mod: unset ARGO and ARGO_DIR")
	}
	p, err := locate(ctx)
	if err != nil {
		return p, err
	}
	err = p.install(ctx, p.debian, p.kubernetes, p.demoSource)
	return p, err
}

func (p *Programs) demoSource(ctx context.Context) error {
	argo, err := downloadArgo(ctx, argoV3)
	if err != nil {
		return err
	}
	p.Built += "-demo"
	p.Argo, p.ArgoSource = p.Built, filepath.Join(p.Cache, "argo-source-"+argo.Version)
	if holds(p.ArgoSource, "go.mod") {
		return nil
	}
	return fill(p.ArgoSource, argo.copyTo)
}

// BuildDemo builds Argo, podsweep and the demo in one Go workspace, so that the libraries which they share are compiled once.
// Argo then gets podsweep's versions of them. The tests need Argo as it is released, and use buildArgo.
func (p *Programs) BuildDemo(ctx context.Context) error {
	return p.install(ctx, func(ctx context.Context) error {
		work := filepath.Join(p.Built, "go.work")
		if err := errors.Join(os.MkdirAll(p.Built, 0o755), os.RemoveAll(work)); err != nil {
			return err
		}
		env := []string{"GOWORK=" + work}
		if err := run(ctx, p.Built, env, "go", "work", "init", p.Checkout, p.ArgoSource); err != nil {
			return err
		}
		return goBuild{
			what: "Argo Workflows and podsweep", dir: p.Checkout, env: env, bin: p.Built,
			packages: []string{"./cmd/podsweep", "./test/sidecar", "./test/demo", argoV3 + "/cmd/workflow-controller", argoV3 + "/cmd/argoexec"},
		}.run(ctx)
	})
}
