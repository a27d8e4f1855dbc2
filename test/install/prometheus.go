package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// prometheus unpacks Debian's package, because installing it would start a Prometheus server.
func (p *Programs) prometheus(ctx context.Context) error {
	if onPath("prometheus") && onPath("promtool") {
		server, err := exec.LookPath("prometheus")
		p.Prometheus = filepath.Dir(server)
		return err
	}
	home := filepath.Join(p.Cache, "prometheus")
	p.Prometheus = filepath.Join(home, "usr/bin")
	if holds(p.Prometheus, "prometheus", "promtool") {
		return nil
	}
	if !onPath("apt-get") {
		return errors.New("the tests need prometheus and promtool, and there is no apt-get to fetch them: put them on PATH")
	}
	progress("unpacking Prometheus")
	if err := run(ctx, "", nil, "apt-get", "update", "-qq"); err != nil {
		return err
	}
	return fill(home, func(dir string) error {
		if err := unpack(ctx, "prometheus", dir); err != nil || holds(filepath.Join(dir, "usr/bin"), "promtool") {
			return err
		}
		// Later releases give promtool a package of its own.
		return unpack(ctx, "promtool", dir)
	})
}

func unpack(ctx context.Context, name, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := run(ctx, dir, nil, "apt-get", "download", "-qq", name); err != nil {
		return err
	}
	archives, err := filepath.Glob(filepath.Join(dir, "*.deb"))
	if err != nil {
		return err
	}
	if len(archives) != 1 {
		return fmt.Errorf("apt-get download %s gave %d files", name, len(archives))
	}
	if err := run(ctx, dir, nil, "dpkg-deb", "--extract", archives[0], "."); err != nil {
		return err
	}
	return os.Remove(archives[0])
}
