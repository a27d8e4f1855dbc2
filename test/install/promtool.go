package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// promtool unpacks Debian's package, because installing it would start a Prometheus server.
func (p *Programs) promtool(ctx context.Context) error {
	if promtool, err := exec.LookPath("promtool"); err == nil {
		p.Promtool = filepath.Dir(promtool)
		return nil
	}
	home := filepath.Join(p.Cache, "promtool")
	p.Promtool = filepath.Join(home, "usr/bin")
	if holds(p.Promtool, "promtool") {
		return nil
	}
	if !onPath("apt-get") {
		return errors.New("the tests need promtool, and there is no apt-get to fetch it: put it on PATH")
	}
	progress("unpacking promtool")
	if err := run(ctx, "", nil, "apt-get", "update", "-qq"); err != nil {
		return err
	}
	// Later releases give promtool a package of its own.
	for _, name := range []string{"prometheus", "promtool"} {
		if err := fill(home, func(dir string) error { return unpack(ctx, name, dir) }); err != nil || holds(p.Promtool, "promtool") {
			return err
		}
	}
	return errors.New("no Debian package has promtool: put it on PATH")
}

func unpack(ctx context.Context, name, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := run(ctx, dir, nil, "apt-get", "download", "-qq", name); err != nil {
		return err
	}
	archives, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	if len(archives) != 1 {
		return fmt.Errorf("apt-get download %s gave %d files", name, len(archives))
	}
	if err := run(ctx, dir, nil, "dpkg-deb", "--extract", archives[0].Name(), "."); err != nil {
		return err
	}
	return os.Remove(filepath.Join(dir, archives[0].Name()))
}
