// Package isolate runs the current program again in network, mount, PID, UTS, IPC and cgroup namespaces of its own.
//
// Three processes share one executable. The launcher stays on the host. Its child is PID 1 of the namespaces, and exits
// when the launcher or its own child does; the kernel then kills everything else inside. That last child does the work.
package isolate

import (
	"errors"
	"os"
	"runtime"
)

// MachineReady is what the process from Machine prints when it has booted.
const MachineReady = "the machine is ready"

// Options says what the isolated process gets.
type Options struct {
	// Scratch is a directory on disk. It is emptied before and after the run, and appears inside as /var/lib/kubelet.
	Scratch string
	// Lock must exclude every other Run that has the same Scratch. It stays locked until PID 1 has exited.
	Lock *os.File
	// Env is added to the environment.
	Env []string
}

// Check says why this process cannot isolate itself, if it cannot.
func Check() error {
	if runtime.GOOS != "linux" {
		return errors.New("the test cluster needs Linux, because it runs a real kubelet; use a Linux machine or VM")
	}
	if os.Geteuid() != 0 {
		return errors.New(`the test cluster needs root, because it runs a real kubelet; try: sudo env "PATH=$PATH" make e2e (or demo)`)
	}
	return nil
}
