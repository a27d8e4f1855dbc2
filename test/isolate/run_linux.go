package isolate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

const (
	stageVariable     = "PODSWEEP_ISOLATE_STAGE"
	hostMountVariable = "PODSWEEP_ISOLATE_HOST_MOUNTS"
	scratchVariable   = "PODSWEEP_ISOLATE_SCRATCH"
	mountNamespace    = "/proc/self/ns/mnt"

	machineNamespaces = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC

	// The launcher's ExtraFiles, as PID 1 sees them.
	lifelineFD = 3
	lockFD     = 4
)

// Run starts this program again, with the same arguments, and returns its exit code once nothing of it is left.
func Run(options Options) (code int, err error) {
	// Interrupts must not end the launcher before it has cleaned up.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(interrupts)

	// A launcher that was killed leaves files and empty cgroups to the next one.
	if err := clean(options.Scratch); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, clean(options.Scratch)) }()
	if err := os.MkdirAll(options.Scratch, 0o755); err != nil {
		return 0, err
	}
	if err := createCgroups(cgroupRecord(options.Scratch)); err != nil {
		return 0, err
	}
	hostMounts, err := os.Readlink(mountNamespace)
	if err != nil {
		return 0, err
	}
	lifeline, held, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer lifeline.Close()
	defer held.Close()

	cmd := again("init", machineNamespaces)
	cmd.Env = append(append(cmd.Env, options.Env...), hostMountVariable+"="+hostMounts, scratchVariable+"="+options.Scratch)
	cmd.ExtraFiles = []*os.File{lifeline, options.Lock}
	// A session of its own keeps Ctrl-C from reaching the daemons ahead of the launcher.
	cmd.SysProcAttr.Setsid = true
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("create namespaces (in a container, this needs --privileged): %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The status is read from ProcessState.
		close(exited)
	}()
	select {
	case <-exited:
		return exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
	case received := <-interrupts:
		_ = cmd.Process.Kill() // It may have just exited.
		<-exited
		return 128 + int(received.(syscall.Signal)), nil
	}
}

// Enter must come first in a program that calls Run. It is false in the launcher, never returns in PID 1,
// and is true, with the namespaces ready for a kubelet, in the process that does the work.
func Enter() (bool, error) {
	stage := os.Getenv(stageVariable)
	if stage == "" {
		return false, nil
	}
	// What follows would wreck the host, so a stray variable must not be enough to get there.
	mounts, err := os.Readlink(mountNamespace)
	if err != nil {
		return false, err
	}
	host := os.Getenv(hostMountVariable)
	isInit, isWork := stage == "init" && os.Getpid() == 1, stage == "work" && os.Getppid() == 1
	isMachine := stage == "machine" && os.Getpid() == 1
	if host == "" || host == mounts || (!isInit && !isWork && !isMachine) {
		return false, fmt.Errorf("%s is set outside the test cluster's namespaces: unset it", stageVariable)
	}
	if isMachine {
		return false, runMachine()
	}
	if isInit {
		code, err := runInit(os.Getenv(scratchVariable))
		if err != nil {
			return false, err
		}
		os.Exit(code)
	}
	return true, errors.Join(os.Unsetenv(stageVariable), remountCgroups())
}

func runInit(scratch string) (int, error) {
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(lockFD)
	go func() {
		// The pipe ends with the launcher, even a killed one.
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		os.Exit(1)
	}()
	if err := prepareMachine("node", scratch); err != nil {
		return 0, err
	}
	if err := joinCgroups(cgroupRecord(scratch)); err != nil {
		return 0, err
	}
	work := again("work", syscall.CLONE_NEWCGROUP)
	if err := work.Start(); err != nil {
		return 0, err
	}
	// Container shims detach from containerd, so PID 1 has to reap them.
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == work.Process.Pid {
			return exitCode(status), nil
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, fmt.Errorf("reap: %w", err)
		}
	}
}

func again(stage string, namespaces uintptr) *exec.Cmd {
	return &exec.Cmd{
		Path:        "/proc/self/exe",
		Args:        os.Args,
		Env:         append(os.Environ(), stageVariable+"="+stage),
		Stdout:      os.Stdout,
		Stderr:      os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: namespaces},
	}
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// clean runs on the host, where none of the cluster's mounts is visible, so it cannot descend into a hostPath volume.
func clean(scratch string) error {
	if err := removeCgroups(cgroupRecord(scratch)); err != nil {
		return err
	}
	return os.RemoveAll(scratch)
}
