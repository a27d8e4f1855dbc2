package install

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// proxies unpacks Debian's nginx and HAProxy, with whatever they need that the system lacks. Installing them would start their services.
func (p *Programs) proxies(ctx context.Context) error {
	home := filepath.Join(p.Cache, "proxies")
	p.Wide.Proxies = filepath.Join(home, "usr/sbin")
	if !holds(p.Wide.Proxies, "nginx", "haproxy") {
		progress("unpacking nginx and HAProxy")
		if err := fill(home, func(dir string) error { return unpackWithDependencies(ctx, dir, "nginx", "haproxy") }); err != nil {
			return err
		}
	}
	libraries, err := filepath.Glob(filepath.Join(home, "usr/lib/*-linux-*"))
	p.Wide.ProxyLibraries = strings.Join(libraries, ":")
	return err
}

func unpackWithDependencies(ctx context.Context, dir string, packages ...string) error {
	downloads := filepath.Join(dir, "downloads")
	if err := os.MkdirAll(downloads, 0o755); err != nil {
		return err
	}
	if err := run(ctx, "", nil, "apt-get", "update", "-qq"); err != nil {
		return err
	}
	download := []string{"install", "--download-only", "--reinstall", "-qq", "-y", "--no-install-recommends", "-o", "Dir::Cache::Archives=" + downloads}
	if err := run(ctx, "", nil, "apt-get", append(download, packages...)...); err != nil {
		return err
	}
	archives, err := filepath.Glob(filepath.Join(downloads, "*.deb"))
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := run(ctx, "", nil, "dpkg-deb", "--extract", archive, dir); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}
