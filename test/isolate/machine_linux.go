package isolate

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const hostnameVariable = "PODSWEEP_ISOLATE_HOSTNAME"

// Machine returns PID 1 of one more machine, for a process inside the namespaces to start. It prints MachineReady once
// nsenter can run a kubelet there. The machine has no network yet, scratch is its /var/lib/kubelet, and it shares the
// cluster's cgroups. Killing the process ends everything on it.
func Machine(hostname, scratch string) *exec.Cmd {
	cmd := again("machine", machineNamespaces)
	cmd.Env = append(cmd.Env, hostnameVariable+"="+hostname, scratchVariable+"="+scratch)
	return cmd
}

// runMachine returns only if it fails.
func runMachine() error {
	if err := prepareMachine(os.Getenv(hostnameVariable), os.Getenv(scratchVariable)); err != nil {
		return err
	}
	// The kernel then reaps the container shims, which detach from containerd.
	signal.Ignore(syscall.SIGCHLD)
	fmt.Println(MachineReady)
	for {
		time.Sleep(time.Hour)
	}
}

func prepareMachine(hostname, scratch string) error {
	if err := prepareMounts(scratch); err != nil {
		return err
	}
	if err := syscall.Sethostname([]byte(hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	return nil
}
