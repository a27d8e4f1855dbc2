package install

import (
	"context"
	"os/exec"
	"path/filepath"
)

const helmVersion = "4.2.0"

func (p *Programs) helm(ctx context.Context) error {
	if helm, err := exec.LookPath("helm"); err == nil {
		p.Helm = filepath.Dir(helm)
		return nil
	}
	home := filepath.Join(p.Cache, "helm")
	p.Helm = filepath.Join(home, "bin")
	if holds(p.Helm, "helm") {
		return nil
	}
	progress("installing Helm %s", helmVersion)
	if onPath("micromamba") {
		return conda(ctx, home, "kubernetes-helm="+helmVersion)
	}
	return fill(home, func(dir string) error {
		return run(ctx, "", []string{"GOBIN=" + filepath.Join(dir, "bin"), "GOTOOLCHAIN=auto"}, "go", "install", "helm.sh/helm/v4/cmd/helm@v"+helmVersion)
	})
}
