package isolate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// The kubelet rewrites these for the whole machine, so it gets copies.
var shieldedSysctls = []string{
	"vm/overcommit_memory", "vm/panic_on_oom",
	"kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

func prepareMounts(scratch string) error {
	// Private first, so that nothing reaches the host. The kubelet needs shared mounts, and these now form new peer groups.
	for _, propagation := range []uintptr{syscall.MS_PRIVATE, syscall.MS_SHARED} {
		if err := mount("", "/", "", syscall.MS_REC|propagation, ""); err != nil {
			return err
		}
	}
	if err := mount("proc", "/proc", "proc", 0, ""); err != nil {
		return err
	}
	for _, dir := range []string{"/run", "/var/log", "/var/lib/cni"} {
		if err := mountOnDir("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	// Each workflow pod copies argoexec into a volume, which is too much for memory.
	if err := mountOnDir(scratch, "/var/lib/kubelet", "", syscall.MS_BIND, ""); err != nil {
		return err
	}
	for _, name := range shieldedSysctls {
		if err := shield(filepath.Join("/proc/sys", name)); err != nil {
			return err
		}
	}
	return nil
}

func shield(sysctl string) error {
	value, err := os.ReadFile(sysctl)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	substitute := "/run/sysctl." + filepath.Base(sysctl)
	if err := os.WriteFile(substitute, value, 0o644); err != nil {
		return err
	}
	return mount(substitute, sysctl, "", syscall.MS_BIND, "")
}

func mountOnDir(source, dir, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return mount(source, dir, kind, flags, options)
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s: %w", target, err)
	}
	return nil
}
