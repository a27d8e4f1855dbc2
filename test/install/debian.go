package install

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

const (
	cniDir       = "/usr/lib/cni"
	postgresGlob = "/usr/lib/postgresql/*/bin/initdb"
)

// debian looks for programs rather than packages: a containerd from elsewhere serves as well, and conflicts with Debian's.
func (p *Programs) debian(ctx context.Context) error {
	var missing []string
	for _, need := range []struct {
		pkg     string
		present bool
	}{
		{"containerd", onPath("containerd") && onPath("ctr")},
		{"runc", onPath("runc")},
		{"containernetworking-plugins", holds(cniDir, "bridge", "host-local", "loopback")},
		{"busybox-static", holds("/usr/share/doc", "busybox-static")},
		{"etcd-server", onPath("etcd")},
		{"iproute2", onPath("ip")},
		{"iptables", onPath("iptables")},
		{"buildah", onPath("buildah")},
		{"postgresql", postgresDir() != ""},
	} {
		if !need.present {
			missing = append(missing, need.pkg)
		}
	}
	if len(missing) > 0 {
		if err := aptInstall(ctx, missing); err != nil {
			return err
		}
	}
	p.CNI, p.Postgres = cniDir, postgresDir()
	return nil
}

func aptInstall(ctx context.Context, packages []string) error {
	names := strings.Join(packages, ", ")
	if !onPath("apt-get") {
		return fmt.Errorf("the test cluster needs these Debian packages, and there is no apt-get to install them: %s", names)
	}
	progress("installing %s", names)
	if err := run(ctx, "", nil, "apt-get", "update", "-qq"); err != nil {
		return err
	}
	return run(ctx, "", []string{"DEBIAN_FRONTEND=noninteractive"},
		"apt-get", append([]string{"install", "-qq", "-y", "--no-install-recommends"}, packages...)...)
}

func postgresDir() string {
	found, _ := filepath.Glob(postgresGlob) // Only a malformed pattern is an error.
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(found[len(found)-1])
}
