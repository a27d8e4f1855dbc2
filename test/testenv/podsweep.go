package testenv

import (
	"os/exec"

	"github.com/podsweep/podsweep/test/cluster"
)

const podsweepProgram = "podsweep"

// PodsweepRules are what podsweep may do in a namespace. Reading nodes takes a cluster-wide Grant on top.
func PodsweepRules() Rules {
	return Rules{
		Allow("pods", "get", "list", "watch", "patch", "delete"),
		Allow("pods/exec", "get", "create"),
		Allow("pods/ephemeralcontainers", "patch"),
		Allow("workflows.argoproj.io", "get", "list", "watch"),
		Allow("namespaces", "get", "watch"),
		Allow("events", "create", "list", "watch"),
		Allow("configmaps", "list", "watch", "create", "patch"),
		Allow("leases.coordination.k8s.io", "get", "create", "update"),
	}
}

// StartPodsweep starts `podsweep run` for the namespace, with JSON logs, and waits until it is ready.
func (e *Env) StartPodsweep(args ...string) *Process {
	e.t.Helper()
	return e.StartPodsweepWith(Options{Args: args})
}

// StartPodsweepWith is StartPodsweep with options.
func (e *Env) StartPodsweepWith(options Options) *Process {
	e.t.Helper()
	address := e.Cluster.Address("127.0.0.1")
	p := e.newProcess(podsweepProgram, PodsweepRules(), options,
		"run", "--namespace", e.Namespace, "--argo-namespace", e.Namespace, "--listen", address, "--log-format", "json")
	p.Address, p.ready = address, p.answers("/readyz")
	return p.start()
}

// SpawnPodsweep starts podsweep with no arguments but options.Args, and does not wait.
// For Get and Metric, take an address from Cluster.Address, pass it as a flag and set the Process's Address.
func (e *Env) SpawnPodsweep(options Options) *Process {
	e.t.Helper()
	return e.newProcess(podsweepProgram, PodsweepRules(), options).start()
}

// Podsweep runs a subcommand to its end, whatever its exit code. The kubeconfig's namespace is the Env's.
func (e *Env) Podsweep(args ...string) cluster.Result {
	e.t.Helper()
	return e.PodsweepWith(Options{Args: args, Direct: true})
}

// PodsweepWith is Podsweep with options.
func (e *Env) PodsweepWith(options Options) cluster.Result {
	e.t.Helper()
	p := e.newProcess(podsweepProgram, PodsweepRules(), options)
	ctx, cancel := e.bounded()
	defer cancel()
	cmd := exec.CommandContext(ctx, p.name, p.args...)
	cmd.Env = append(cmd.Environ(), p.vars...)
	return cluster.Run(cmd)
}
