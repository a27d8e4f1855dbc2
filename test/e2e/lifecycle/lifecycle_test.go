//go:build e2e

// Package lifecycle watches the cluster from the host, so it cannot share the cluster of the other end-to-end tests.
package lifecycle

import (
	"bufio"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

const (
	// With this variable set, the test binary runs a cluster with one pod until it is stopped.
	subjectVariable = "PODSWEEP_LIFECYCLE_SUBJECT"
	running         = "the pod is running"
)

func TestMain(m *testing.M) {
	if os.Getenv(subjectVariable) == "" {
		m.Run()
		return
	}
	cluster.Main(func(c *cluster.Cluster) int {
		return testenv.Standalone("lifecycle", func(t testenv.T) {
			e := testenv.New(t, c)
			e.AwaitPod(e.CreatePod("../testdata/deaf-pod.yaml"), testenv.Running("main"))
			fmt.Println(running)
			time.Sleep(time.Hour)
		})
	})
}

func subject(t *testing.T) *exec.Cmd {
	// Unlike the binary's path, this link can be followed by another user.
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe")
	cmd.Env = append(cmd.Environ(), subjectVariable+"=true")
	return cmd
}

func TestWithoutRootItSaysSoBeforeInstallingAnything(t *testing.T) {
	const nobody = 65534
	cmd := subject(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	result := cluster.Run(cmd)
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `^cluster: the test cluster needs root.*sudo.*\n$`, result.Stderr)
}

func TestNothingOutlivesAKilledOrInterruptedRun(t *testing.T) {
	before := hostState(t)
	var cgroups []string
	// A killed run cannot remove its empty cgroups: the run after it does.
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		cmd := startSubject(t)
		processes := descendants(fmt.Sprint(cmd.Process.Pid))
		require.Subset(t, slices.Collect(maps.Values(processes)), []string{"etcd", "kube-apiserver", "kubelet", "containerd", "sidecar"})
		own := cgroupsOf(cmd.Process.Pid)
		require.NotEmpty(t, own)
		cgroups = append(cgroups, own...)
		assert.Equal(t, before, hostState(t))

		require.NoError(t, cmd.Process.Signal(signal))
		require.Error(t, cmd.Wait())
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for pid, name := range processes {
				assert.NotEqual(t, name, processName(pid), "process %s after %s", pid, signal)
			}
		}, time.Minute, 100*time.Millisecond)
	}
	for _, cgroup := range cgroups {
		assert.NoDirExists(t, cgroup)
	}
	assert.Equal(t, before, hostState(t))
}

func startSubject(t *testing.T) *exec.Cmd {
	t.Helper()
	cmd := subject(t)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, running+"\n", line)
	return cmd
}

// descendants maps process IDs to names. It leaves PID 1 of the cluster out, which may linger on the host as a zombie.
func descendants(launcher string) map[string]string {
	children := map[string][]string{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		if stat, err := os.ReadFile(path); err == nil && len(stat) > 0 {
			parent := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))[1]
			children[parent] = append(children[parent], filepath.Base(filepath.Dir(path)))
		}
	}
	found := map[string]string{}
	for queue := children[launcher]; len(queue) > 0; queue = queue[1:] {
		for _, child := range children[queue[0]] {
			if name := processName(child); name != "" {
				found[child] = name
			}
			queue = append(queue, child)
		}
	}
	return found
}

// processName is empty for a process that is gone.
func processName(pid string) string {
	name, _ := os.ReadFile("/proc/" + pid + "/comm")
	return strings.TrimSpace(string(name))
}

func cgroupsOf(launcher int) (found []string) {
	// Other cgroups come and go during the walk.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == fmt.Sprint("podsweep-test-", launcher) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

// hostState is what a kubelet would change on a machine that it ran on directly.
func hostState(t *testing.T) map[string]string {
	t.Helper()
	state := map[string]string{}
	for _, name := range []string{"kernel/hostname", "kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "net/ipv4/ip_forward"} {
		value, err := os.ReadFile("/proc/sys/" + name)
		require.NoError(t, err)
		state[name] = string(value)
	}
	for file, sign := range map[string]string{"/proc/self/mounts": "kubelet", "/proc/self/net/dev": "cni0"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		state[sign] = fmt.Sprint(strings.Count(string(text), sign))
	}
	return state
}
