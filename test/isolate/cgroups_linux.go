package isolate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "podsweep-test-"
	// The cluster's share of a busy machine, as a number of ordinary threads.
	cpuThreads = 16
)

// hierarchy is one mounted cgroup tree.
type hierarchy struct {
	dir, kind   string
	controllers []string
	// own is this process's cgroup in it.
	own string
}

func (h hierarchy) unified() bool { return h.kind == "cgroup2" }

func hierarchies() ([]hierarchy, error) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return nil, err
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	for mount := range strings.Lines(string(mounts)) {
		fields := strings.Fields(mount)
		h := hierarchy{dir: fields[1], kind: fields[2]}
		if !strings.HasPrefix(h.dir, cgroupRoot) || !strings.HasPrefix(h.kind, "cgroup") {
			continue
		}
		for membership := range strings.Lines(string(memberships)) {
			parts := strings.SplitN(strings.TrimSpace(membership), ":", 3)
			if controllers := strings.Split(parts[1], ","); slices.Contains(strings.Split(fields[3], ","), controllers[0]) {
				h.controllers, h.own = controllers, parts[2]
			}
		}
		found = append(found, h)
	}
	return found, nil
}

// cgroupRecord names the file that lists the cgroups of a run. Nothing that it does not list is ever removed.
func cgroupRecord(scratch string) string { return scratch + ".cgroups" }

// createCgroups makes one parent in each hierarchy. Version 1 nests it under the caller's cgroup, whose limits then
// apply. Version 2 gives no controllers to the children of a cgroup that has processes, so there it goes at the top.
func createCgroups(record string) error {
	all, err := hierarchies()
	if err != nil {
		return err
	}
	var parents []string
	for _, h := range all {
		// In a container, the mount often starts at the process's own cgroup.
		base := filepath.Join(h.dir, h.own)
		if _, err := os.Stat(base); err != nil || h.unified() {
			base = h.dir
		}
		parents = append(parents, filepath.Join(base, fmt.Sprint(cgroupPrefix, os.Getpid())))
	}
	if err := os.WriteFile(record, []byte(strings.Join(parents, "\n")), 0o644); err != nil {
		return err
	}
	for i, parent := range parents {
		if err := os.Mkdir(parent, 0o755); err != nil {
			return err
		}
		if err := all[i].configure(parent); err != nil {
			return err
		}
	}
	return nil
}

func (h hierarchy) configure(parent string) error {
	if h.unified() && h.dir == cgroupRoot {
		return needControllers(parent, "cpu", "memory", "pids")
	}
	if slices.Contains(h.controllers, "cpuset") {
		// A new cpuset has no CPUs, and accepts no process until it gets some.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			inherited, err := os.ReadFile(filepath.Join(filepath.Dir(parent), name))
			if err != nil {
				return err
			}
			if err := set(parent, name, string(inherited)); err != nil {
				return err
			}
		}
		return set(parent, "cgroup.clone_children", "1")
	}
	if slices.Contains(h.controllers, "cpu") {
		return set(parent, "cpu.shares", fmt.Sprint(cpuThreads*1024))
	}
	return nil
}

// needControllers leaves the host's own settings to its owner.
func needControllers(cgroup string, names ...string) error {
	available, err := os.ReadFile(filepath.Join(cgroup, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(strings.Fields(string(available)), name) {
			return fmt.Errorf("the test cluster needs the %s cgroup controller: echo +%[1]s > %s/cgroup.subtree_control", name, cgroupRoot)
		}
	}
	return nil
}

func recorded(record string) ([]string, error) {
	text, err := os.ReadFile(record)
	if err != nil {
		return nil, err
	}
	parents := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, parent := range parents {
		if !strings.HasPrefix(parent, cgroupRoot+"/") || !strings.HasPrefix(filepath.Base(parent), cgroupPrefix) {
			return nil, fmt.Errorf("%s lists %q, which is not a cgroup of the test cluster: delete the file", record, parent)
		}
	}
	return parents, nil
}

func joinCgroups(record string) error {
	parents, err := recorded(record)
	for _, parent := range parents {
		err = errors.Join(err, set(parent, "cgroup.procs", "1"))
	}
	return err
}

// remountCgroups replaces the host's hierarchies with this cgroup namespace's view of them,
// so that the kubelet and runc can reach nothing outside the cluster's parent.
func remountCgroups() error {
	all, err := hierarchies()
	if err != nil {
		return err
	}
	if err := syscall.Unmount(cgroupRoot, syscall.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount %s: %w", cgroupRoot, err)
	}
	if !slices.ContainsFunc(all, func(h hierarchy) bool { return h.dir == cgroupRoot }) {
		if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	for _, h := range all {
		if err := h.remount(); err != nil {
			return err
		}
	}
	return nil
}

func (h hierarchy) remount() error {
	if err := mountOnDir(h.kind, h.dir, h.kind, 0, strings.Join(h.controllers, ",")); err != nil {
		return err
	}
	if names := strings.Split(filepath.Base(h.dir), ","); len(names) > 1 {
		for _, name := range names {
			if err := os.Symlink(h.dir, filepath.Join(cgroupRoot, name)); err != nil {
				return err
			}
		}
	}
	// With the daemons in a leaf, containers get an equal share of the CPU, and version 2 lets the parent delegate.
	leaf := filepath.Join(h.dir, "system")
	if err := os.Mkdir(leaf, 0o755); err != nil {
		return err
	}
	if err := errors.Join(set(leaf, "cgroup.procs", "1"), set(leaf, "cgroup.procs", fmt.Sprint(os.Getpid()))); err != nil || !h.unified() {
		return err
	}
	available, err := os.ReadFile(filepath.Join(h.dir, "cgroup.controllers"))
	for _, controller := range strings.Fields(string(available)) {
		err = errors.Join(err, set(h.dir, "cgroup.subtree_control", "+"+controller))
	}
	return err
}

func removeCgroups(record string) error {
	parents, err := recorded(record)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	deadline := time.Now().Add(time.Minute)
	for _, parent := range parents {
		// A cgroup is busy while the kernel is still ending its processes.
		for err = removeTree(parent); errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline); err = removeTree(parent) {
			time.Sleep(50 * time.Millisecond)
		}
		if err != nil {
			return err
		}
	}
	return os.Remove(record)
}

func removeTree(cgroup string) error {
	entries, err := os.ReadDir(cgroup)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(cgroup, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.Remove(cgroup)
}

func set(cgroup, name, value string) error {
	return os.WriteFile(filepath.Join(cgroup, name), []byte(value), 0o644)
}
