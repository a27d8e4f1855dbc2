// Package cluster runs a real Kubernetes cluster of one node or two, with Argo's CRDs, in namespaces that have no route out.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/podsweep/podsweep/test/install"
	"github.com/podsweep/podsweep/test/isolate"
)

const (
	handoverVariable = "PODSWEEP_CLUSTER"
	keptLogs         = 20
)

// handover is what the launcher tells the process inside the namespaces.
type handover struct {
	Programs install.Programs
	Logs     string
}

// Main installs what is lacking, starts a cluster of one node, calls run beside it and exits with run's result.
// It executes the program again to do so: call it first in main or TestMain.
func Main(run func(*Cluster) int) { execute(install.All, run) }

// MainDemo is Main with only the programs that the demo needs.
func MainDemo(run func(*Cluster) int) { execute(install.Demo, run) }

type installer func(context.Context) (install.Programs, error)

func execute(provide installer, run func(*Cluster) int) {
	inside, err := isolate.Enter()
	var code int
	switch {
	case err != nil:
	case inside:
		code, err = work(run)
	default:
		code, err = launch(provide)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		code = 1
	}
	os.Exit(code)
}

func launch(provide installer) (int, error) {
	if err := isolate.Check(); err != nil {
		return 0, err
	}
	programs, err := provide(context.Background())
	if err != nil {
		return 0, err
	}
	lock, err := install.Lock(filepath.Join(programs.Cache, "cluster.lock"), "another run has the cluster")
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	logs, err := newLogDir(filepath.Join(programs.Cache, "logs"))
	if err != nil {
		return 0, err
	}
	encoded, err := json.Marshal(handover{Programs: programs, Logs: logs})
	if err != nil {
		return 0, err
	}
	code, err := isolate.Run(isolate.Options{
		Scratch: filepath.Join(programs.Cache, "kubelet"),
		Lock:    lock,
		Env:     []string{handoverVariable + "=" + string(encoded)},
	})
	if code != 0 {
		fmt.Fprintln(os.Stderr, "cluster: the logs are in", logs)
	}
	return code, err
}

// newLogDir also removes the logs of all but the latest runs.
func newLogDir(parent string) (string, error) {
	dir := filepath.Join(parent, time.Now().UTC().Format("20060102-150405.000"))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	runs, err := os.ReadDir(parent)
	for _, old := range runs[:max(0, len(runs)-keptLogs)] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(parent, old.Name())))
	}
	return dir, err
}

func work(run func(*Cluster) int) (int, error) {
	var given handover
	if err := json.Unmarshal([]byte(os.Getenv(handoverVariable)), &given); err != nil {
		return 0, fmt.Errorf("read %s: %w", handoverVariable, err)
	}
	if err := adoptEnvironment(given.Programs); err != nil {
		return 0, err
	}
	began := time.Now()
	fmt.Fprintf(os.Stderr, "cluster: starting Kubernetes %s\n", given.Programs.KubernetesVersion)
	c := &Cluster{Programs: given.Programs, Logs: given.Logs}
	if err := c.start(context.Background()); err != nil {
		return 0, err
	}
	fmt.Fprintf(os.Stderr, "cluster: ready after %s\n", time.Since(began).Round(time.Second))
	return run(c), nil
}

// adoptEnvironment points every child at this cluster and away from the user's, and keeps temporary files inside.
func adoptEnvironment(p install.Programs) error {
	temp := filepath.Join(stateDir, "tmp")
	err := errors.Join(os.MkdirAll(temp, 0o755), os.Chmod(temp, os.ModeSticky|0o777))
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") || strings.HasPrefix(name, "KUBERNETES_") || strings.HasPrefix(name, "ARGO_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	// An empty entry would mean the current directory.
	path := slices.DeleteFunc([]string{p.Built, p.Kubernetes, p.Argo, p.Helm, p.Prometheus, os.Getenv("PATH")}, func(dir string) bool { return dir == "" })
	return errors.Join(err,
		os.Setenv("TMPDIR", temp),
		os.Setenv("KUBECONFIG", adminKubeconfig),
		os.Setenv("KUBECACHEDIR", filepath.Join(stateDir, "kubectl")),
		os.Setenv("PATH", strings.Join(path, ":")),
	)
}
