package install

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

const argoModule = "github.com/argoproj/argo-workflows/v3"

// argo builds the release that go.mod names, unmodified and with the dependencies that Argo itself pins.
func (p *Programs) argo(ctx context.Context) error {
	answer, err := output(ctx, "go", "mod", "download", "-json", argoModule)
	if err != nil {
		return err
	}
	var downloaded struct{ Version, Dir string }
	if err := json.Unmarshal([]byte(answer), &downloaded); err != nil {
		return fmt.Errorf("locate %s: %w", argoModule, err)
	}
	home := filepath.Join(p.Cache, "argo-"+downloaded.Version)
	p.Argo, p.ArgoSource = filepath.Join(home, "bin"), filepath.Join(home, "src")
	if holds(p.Argo, "workflow-controller", "argoexec") {
		return nil
	}
	progress("building Argo Workflows %s, which takes several minutes, once", downloaded.Version)
	return fill(home, func(dir string) error {
		source := filepath.Join(dir, "src")
		if err := os.CopyFS(source, os.DirFS(downloaded.Dir)); err != nil {
			return err
		}
		// A module zip drops symlinks, and argoexec needs this one.
		if err := os.Symlink("signal_darwin.go", filepath.Join(source, "workflow/executor/osspecific/signal_linux.go")); err != nil {
			return err
		}
		return run(ctx, source, []string{"GOWORK=off"},
			"go", "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", "../bin/", "./cmd/workflow-controller", "./cmd/argoexec")
	})
}
