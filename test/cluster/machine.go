package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/podsweep/podsweep/test/isolate"
)

// SecondNode is the name of the node that only the wide cluster has.
const SecondNode = "second"

const (
	// The cable is a veth pair, with the same name at both ends.
	cable         = "cable"
	gatewayIP     = "10.97.0.1"
	secondIP      = "10.97.0.2"
	secondPodCIDR = "10.244.4.0/22"
)

// Machine is the second node. It has a network, mounts and processes of its own, and runs containerd 2.
// Every test feels it being cut off or powered off, so a parallel one must not do that.
type Machine struct {
	cluster       *Cluster
	init, kubelet *Process
	// Agent is its Konnectivity agent.
	Agent *Process
}

// PowerOn boots the machine with empty disks, and waits until its node takes pods.
func (m *Machine) PowerOn(ctx context.Context) error {
	for _, step := range []func(context.Context) error{m.boot, m.layCable, m.startRuntime, m.startKubelet, m.Reconnect} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("start node %s: %w", SecondNode, err)
		}
	}
	return nil
}

// PowerOff kills everything on the machine at once, containers too.
func (m *Machine) PowerOff(ctx context.Context) error {
	// The agent goes while the server can still hear of it. Otherwise the server would prefer it to its successor.
	m.Agent.Kill()
	err := ip(ctx, nil, "link delete "+cable)
	m.init.Kill()
	return err
}

// Disconnect takes the machine's only link down. Everything on it runs on.
func (m *Machine) Disconnect(ctx context.Context) error {
	return ip(ctx, nil, "link set "+cable+" down")
}

// Reconnect brings the link up, and waits until the node takes pods and answers through its tunnel.
func (m *Machine) Reconnect(ctx context.Context) error {
	if err := ip(ctx, nil, "link set "+cable+" up", "route replace "+secondPodCIDR+" via "+secondIP); err != nil {
		return err
	}
	if err := m.kubelet.Await(ctx, func() error { return m.cluster.nodeReady(ctx, SecondNode) }); err != nil {
		return err
	}
	return m.cluster.awaitTunnel(ctx, m.Agent, SecondNode)
}

// ContainerdSocket is the path by which a process beside the cluster reaches the machine's runtime.
func (m *Machine) ContainerdSocket() string { return m.root() + ContainerdSocket }

// FindContainer finds the process of a container that runs on the machine. Its PID is the machine's own.
func (m *Machine) FindContainer(containerID string) (ContainerProcess, error) {
	return findContainer(m.root(), containerID)
}

func (m *Machine) root() string { return fmt.Sprintf("/proc/%d/root", m.init.PID()) }

// enter is the start of a command line that runs a program in some of the machine's namespaces.
func (m *Machine) enter(options ...string) []string {
	return append([]string{"nsenter", "--target", strconv.Itoa(m.init.PID())}, options...)
}

func (m *Machine) boot(ctx context.Context) error {
	scratch, err := os.MkdirTemp("/var/lib/kubelet", SecondNode)
	if err != nil {
		return err
	}
	if m.init, err = Start(isolate.Machine(SecondNode, scratch), m.log("init")); err != nil {
		return err
	}
	err = m.init.Await(ctx, func() error {
		if !strings.Contains(m.init.Output(), isolate.MachineReady) {
			return fmt.Errorf("it has not said %q", isolate.MachineReady)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(m.root()+os.TempDir(), 0o755); err != nil {
		return err
	}
	if err := m.cluster.writeNodeConfiguration(m.root(), secondIP, secondPodCIDR); err != nil {
		return err
	}
	return m.cluster.WriteKubeconfig(m.root()+adminKubeconfig, APIServer, m.cluster.Config.BearerToken, "")
}

func (m *Machine) layCable(ctx context.Context) error {
	err := ip(ctx, nil,
		fmt.Sprintf("link add %s type veth peer name %[1]s netns %d", cable, m.init.PID()),
		"address add "+gatewayIP+"/24 dev "+cable, "link set "+cable+" up")
	if err != nil {
		return err
	}
	return ip(ctx, m.enter("--net"),
		"link set lo up", "address add "+secondIP+"/24 dev "+cable, "link set "+cable+" up", "route add "+Host+" via "+gatewayIP)
}

func (m *Machine) startRuntime(ctx context.Context) error {
	containerd, err := m.daemon("containerd", containerdFlags...)
	if err != nil {
		return err
	}
	return m.cluster.prepareRuntime(ctx, containerd, m.ContainerdSocket())
}

func (m *Machine) startKubelet(context.Context) (err error) {
	if m.kubelet, err = m.daemon("kubelet", kubeletFlags(secondIP)...); err != nil {
		return err
	}
	// To enter the PID namespace nsenter would fork, and a signal would then miss the agent.
	m.Agent, err = m.cluster.startAgent(m.enter("--net"), SecondNode, secondIP)
	return err
}

func (m *Machine) daemon(name string, args ...string) (*Process, error) {
	// Entering a mount namespace resets the directory, and containerd looks for its shim on PATH.
	enter := m.enter("--all", "env", "--chdir="+stateDir, "PATH="+m.cluster.Programs.Wide.Containerd2+":"+os.Getenv("PATH"), name)
	return startDaemon(m.log(name), append(enter, args...))
}

func (m *Machine) log(name string) string {
	return filepath.Join(m.cluster.Logs, SecondNode+"-"+name+".log")
}

// ip runs commands of iproute2 in the network that enter leads to, or else in the cluster's.
func ip(ctx context.Context, enter []string, commands ...string) error {
	line := slices.Concat(enter, []string{"ip", "-batch", "-"})
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return Run(cmd).Err()
}
