// Package install provides the programs that the test cluster is made of, and caches them outside the checkout.
package install

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	module            = "github.com/podsweep/podsweep"
	defaultKubernetes = "1.34.3"
)

// Programs says where everything was found or put.
type Programs struct {
	// Cache is the directory that outlives a run.
	Cache string
	// Checkout is the root of podsweep's source.
	Checkout string
	// Built holds podsweep and the test sidecar, built from the checkout.
	Built string
	// Kubernetes holds the control plane, the kubelet and kubectl.
	Kubernetes        string
	KubernetesVersion string
	// Helm holds helm.
	Helm string
	// Prometheus holds prometheus and promtool.
	Prometheus string
	// Argo holds workflow-controller, argoexec and argo.
	Argo string
	// ArgoSource is a copy of Argo's module, with its manifests and examples.
	ArgoSource string
	// Postgres holds initdb and postgres.
	Postgres string
	// CNI holds the network plugins.
	CNI string
	// Wide is empty unless AllWide filled it.
	Wide Wide
}

// All installs whatever is lacking and builds the checkout. $KUBERNETES selects the Kubernetes release, and $ARGO or $ARGO_DIR Argo's.
func All(ctx context.Context) (Programs, error) {
	p, err := locate(ctx)
	if err != nil {
		return p, err
	}
	if err := p.install(ctx, p.debian, p.debianTools, p.kubernetes, p.helm, p.prometheus, p.argo); err != nil {
		return p, err
	}
	return p, p.build(ctx)
}

// locate gives each checkout a lasting directory, so that Go can skip linking what has not changed.
func locate(ctx context.Context) (Programs, error) {
	p := Programs{KubernetesVersion: cmp.Or(os.Getenv("KUBERNETES"), defaultKubernetes)}
	// An ordinary user's PATH lacks these on Debian, and sudo may have kept it.
	if err := os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin"); err != nil {
		return p, err
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return p, err
	}
	goMod, err := output(ctx, "go", "env", "GOMOD")
	p.Cache, p.Checkout = filepath.Join(userCache, "podsweep"), filepath.Dir(goMod)
	p.Built = filepath.Join(p.Cache, "built", fmt.Sprintf("%.6x", sha256.Sum256([]byte(p.Checkout))))
	return p, err
}

func (p *Programs) install(ctx context.Context, steps ...func(context.Context) error) error {
	lock, err := Lock(filepath.Join(p.Cache, "install.lock"), "another run is installing the cluster's programs")
	if err != nil {
		return err
	}
	defer lock.Close()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Programs) build(ctx context.Context) error {
	progress("building podsweep")
	// Tests build with no network, and a build alone fetches less than go install wants.
	if err := run(ctx, p.Checkout, nil, "go", "mod", "download"); err != nil {
		return err
	}
	return run(ctx, p.Checkout, nil, "go", "build", "-buildvcs=false", "-o", p.Built+"/", module+"/cmd/...", module+"/test/sidecar")
}

// fill makes dir appear complete or not at all.
func fill(dir string, write func(partial string) error) error {
	partial := dir + ".partial"
	for _, leftover := range []string{dir, partial} {
		if err := os.RemoveAll(leftover); err != nil {
			return err
		}
	}
	if err := write(partial); err != nil {
		return fmt.Errorf("install %s: %w", filepath.Base(dir), err)
	}
	return os.Rename(partial, dir)
}

func conda(ctx context.Context, home string, packages ...string) error {
	return fill(home, func(dir string) error {
		return run(ctx, "", nil, "micromamba",
			append([]string{"create", "-qy", "-p", dir, "--override-channels", "-c", "conda-forge"}, packages...)...)
	})
}

func holds(dir string, names ...string) bool {
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return false
		}
	}
	return true
}

func onPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

func command(ctx context.Context, dir string, env []string, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	// The binaries go into images that have no C library.
	cmd.Env = append(append(cmd.Environ(), "CGO_ENABLED=0"), env...)
	return cmd
}

func run(ctx context.Context, dir string, env []string, name string, args ...string) error {
	cmd := command(ctx, dir, env, name, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func output(ctx context.Context, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "set-up: "+format+"\n", args...)
}
