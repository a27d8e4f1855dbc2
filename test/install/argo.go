package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

const (
	argoRepository = "github.com/argoproj/argo-workflows"
	argoV3         = argoRepository + "/v3"
)

var argoRelease = regexp.MustCompile(`^(v\d+)\.\d+\.\d+(-rc\d+)?$`)

// argo provides the release that $ARGO_DIR holds, or else builds $ARGO or the one that go.mod names.
func (p *Programs) argo(ctx context.Context) error {
	release, built := os.Getenv("ARGO"), os.Getenv("ARGO_DIR")
	switch {
	case release != "" && built != "":
		return fmt.Errorf("ARGO is %q and ARGO_DIR is %q: set only one", release, built)
	case built != "":
		return p.adoptArgo(built)
	case release == "":
		return p.buildArgo(ctx, argoV3)
	}
	parts := argoRelease.FindStringSubmatch(release)
	if parts == nil {
		return fmt.Errorf("ARGO is %q: want a release such as v4.0.5", release)
	}
	return p.buildArgo(ctx, argoRepository+"/"+parts[1]+"@"+release)
}

func (p *Programs) adoptArgo(home string) error {
	// Each test package runs in its own directory.
	if !filepath.IsAbs(home) || !holds(home, "bin/workflow-controller", "bin/argoexec", "src/manifests") {
		return fmt.Errorf("ARGO_DIR is %q: want the absolute path of a folder with bin/workflow-controller, bin/argoexec and src/manifests", home)
	}
	p.Argo, p.ArgoSource = filepath.Join(home, "bin"), filepath.Join(home, "src")
	return nil
}

// buildArgo builds a module unmodified, with the dependencies that Argo itself pins.
func (p *Programs) buildArgo(ctx context.Context, module string) error {
	argo, err := downloadArgo(ctx, module)
	if err != nil {
		return err
	}
	home := filepath.Join(p.Cache, "argo-"+argo.Version)
	if holds(home, "bin/argo") && p.adoptArgo(home) == nil {
		return nil
	}
	err = fill(home, func(dir string) error {
		source := filepath.Join(dir, "src")
		if err := argo.copyTo(source); err != nil {
			return err
		}
		// The argo command embeds the UI, which a module does not have built. Argo's own Makefile has the same stand-in.
		ui := filepath.Join(source, "ui/dist/app")
		if err := errors.Join(os.MkdirAll(ui, 0o755), os.WriteFile(filepath.Join(ui, "index.html"), nil, 0o644)); err != nil {
			return err
		}
		return goBuild{
			what: "Argo Workflows " + argo.Version, dir: source, env: []string{"GOWORK=off"}, flags: []string{"-mod=mod"},
			bin: filepath.Join(dir, "bin"), packages: []string{"./cmd/workflow-controller", "./cmd/argoexec", "./cmd/argo"},
		}.run(ctx)
	})
	if err != nil {
		return err
	}
	return p.adoptArgo(home)
}

// argoModule is a release in Go's module cache.
type argoModule struct{ Version, Dir string }

func downloadArgo(ctx context.Context, module string) (argo argoModule, err error) {
	answer, err := output(ctx, "go", "mod", "download", "-json", module)
	if err != nil {
		return argo, fmt.Errorf("download Argo; for a release that is not served as a module, set ARGO_DIR: %w", err)
	}
	if err := json.Unmarshal([]byte(answer), &argo); err != nil {
		return argo, fmt.Errorf("locate %s: %w", module, err)
	}
	return argo, nil
}

func (m argoModule) copyTo(source string) error {
	if err := os.CopyFS(source, os.DirFS(m.Dir)); err != nil {
		return err
	}
	// A module zip drops symlinks, and argoexec needs this one. Its folder's name differs between releases.
	targets, _ := filepath.Glob(filepath.Join(source, "workflow/executor/os*specific/signal_darwin.go"))
	for _, target := range targets {
		if err := os.Symlink(filepath.Base(target), filepath.Join(filepath.Dir(target), "signal_linux.go")); err != nil {
			return err
		}
	}
	return nil
}
