package install

import (
	"context"
	"os"
	"path"
	"path/filepath"
)

const (
	konnectivityVersion = "v0.36.0"
	containerd2Version  = "v2.2.10"
	cloudSQLVersion     = "v2.28.0"
	kueueVersion        = "v0.17.0"
)

// Wide says where the programs are that only the two-node cluster needs.
type Wide struct {
	// Konnectivity holds server and agent.
	Konnectivity string
	// Containerd2 holds containerd 2 and its shim.
	Containerd2 string
	// CloudSQL holds cloud-sql-proxy.
	CloudSQL string
	// Kueue holds kueue, and KueueCRDs its CustomResourceDefinitions.
	Kueue, KueueCRDs string
	// Proxies holds nginx and haproxy, which need ProxyLibraries as their LD_LIBRARY_PATH.
	Proxies, ProxyLibraries string
}

// AllWide is All, and also installs what Programs.Wide names.
func AllWide(ctx context.Context) (Programs, error) {
	p, err := All(ctx)
	if err != nil {
		return p, err
	}
	return p, p.install(ctx, p.konnectivity, p.containerd2, p.cloudSQL, p.kueue, p.proxies)
}

func (p *Programs) konnectivity(ctx context.Context) (err error) {
	p.Wide.Konnectivity, err = p.buildCommands(ctx, "konnectivity", "sigs.k8s.io/apiserver-network-proxy", konnectivityVersion, "cmd/server", "cmd/agent")
	return err
}

func (p *Programs) containerd2(ctx context.Context) (err error) {
	p.Wide.Containerd2, err = p.buildCommands(ctx, "containerd", "github.com/containerd/containerd/v2", containerd2Version, "cmd/containerd", "cmd/containerd-shim-runc-v2")
	return err
}

func (p *Programs) cloudSQL(ctx context.Context) (err error) {
	p.Wide.CloudSQL, err = p.buildCommands(ctx, "cloud-sql-proxy", "github.com/GoogleCloudPlatform/cloud-sql-proxy/v2", cloudSQLVersion, ".")
	return err
}

func (p *Programs) kueue(ctx context.Context) (err error) {
	const source = "sigs.k8s.io/kueue"
	if p.Wide.Kueue, err = p.buildCommands(ctx, "kueue", source, kueueVersion, "cmd/kueue"); err != nil {
		return err
	}
	// The build may be in the cache when its source no longer is.
	if err := run(ctx, "", nil, "go", "mod", "download", source+"@"+kueueVersion); err != nil {
		return err
	}
	dir, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", source+"@"+kueueVersion)
	p.Wide.KueueCRDs = filepath.Join(dir, "config/components/crd/bases")
	return err
}

// buildCommands builds from an empty module that requires the source, because go install refuses one with a replace directive.
func (p *Programs) buildCommands(ctx context.Context, name, source, version string, commands ...string) (bin string, err error) {
	home := filepath.Join(p.Cache, name+"-"+version)
	bin = filepath.Join(home, "bin")
	if holds(home, "bin") {
		return bin, nil
	}
	return bin, fill(home, func(dir string) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		alone := []string{"GOWORK=off"}
		if err := run(ctx, dir, alone, "go", "mod", "init", "build"); err != nil {
			return err
		}
		if err := run(ctx, dir, alone, "go", "mod", "edit", "-require", source+"@"+version); err != nil {
			return err
		}
		build := goBuild{what: name + " " + version, dir: dir, bin: filepath.Join(dir, "bin"), env: alone, flags: []string{"-mod=mod"}}
		for _, command := range commands {
			build.packages = append(build.packages, path.Join(source, command))
		}
		return build.run(ctx)
	})
}
