package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const (
	cniDir       = "/usr/lib/cni"
	postgresGlob = "/usr/lib/postgresql/*/bin/initdb"
)

// debian looks for programs rather than packages: a containerd from elsewhere serves as well, and conflicts with Debian's.
func (p *Programs) debian(ctx context.Context) error {
	p.CNI = cniDir
	return aptInstall(ctx, map[string]bool{
		"containerd":                  onPath("containerd") && onPath("ctr"),
		"runc":                        onPath("runc"),
		"containernetworking-plugins": holds(cniDir, "bridge", "host-local", "loopback"),
		"busybox-static":              holds("/usr/share/doc", "busybox-static"),
		"etcd-server":                 onPath("etcd"),
		"iproute2":                    onPath("ip"),
		"iptables":                    onPath("iptables"),
	})
}

// debianTools are what some tests need beside the cluster.
func (p *Programs) debianTools(ctx context.Context) error {
	err := aptInstall(ctx, map[string]bool{"git": onPath("git"), "buildah": onPath("buildah"), "postgresql": postgresDir() != ""})
	p.Postgres = postgresDir()
	return err
}

// aptInstall installs the packages that are not present.
func aptInstall(ctx context.Context, present map[string]bool) error {
	packages := slices.DeleteFunc(slices.Sorted(maps.Keys(present)), func(pkg string) bool { return present[pkg] })
	if len(packages) == 0 {
		return nil
	}
	names := strings.Join(packages, ", ")
	if !onPath("apt-get") {
		return fmt.Errorf("the test cluster needs these Debian packages, and there is no apt-get to install them: %s", names)
	}
	progress("installing %s", names)
	if err := run(ctx, "", nil, "apt-get", "update", "-qq"); err != nil {
		return err
	}
	// A machine that has just booted is often busy with updates of its own.
	err := run(ctx, "", []string{"DEBIAN_FRONTEND=noninteractive"},
		"apt-get", append([]string{"install", "-qq", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"}, packages...)...)
	if err != nil || !holds("/run/systemd", "system") {
		return err
	}
	// The cluster starts these itself. Only a service that came with this install is turned off.
	for pkg, unit := range map[string]string{"containerd": "containerd", "etcd-server": "etcd", "postgresql": "postgresql"} {
		if slices.Contains(packages, pkg) {
			err = errors.Join(err, run(ctx, "", nil, "systemctl", "disable", "--now", unit))
		}
	}
	return err
}

func postgresDir() string {
	found, _ := filepath.Glob(postgresGlob) // Only a malformed pattern is an error.
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(found[len(found)-1])
}
