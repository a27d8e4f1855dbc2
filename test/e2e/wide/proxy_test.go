//go:build e2e

package wide

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/podsweep/podsweep/test/cluster"
	"github.com/podsweep/podsweep/test/testenv"
)

// frontend is a real proxy. Its configuration is a template in testdata, and makes it log each request's status first.
type frontend struct{ program, flag, configuration string }

var frontends = []frontend{{"nginx", "-c", "nginx.conf"}, {"haproxy", "-f", "haproxy.cfg"}}

func TestAProxyThatPassesUpgradesCarriesTheExec(t *testing.T) {
	t.Parallel()
	for _, f := range frontends {
		for _, protocol := range []string{"spdy", "websocket"} {
			t.Run(f.program+"-"+protocol, func(t *testing.T) {
				t.Parallel()
				e := testenv.New(t, shared)
				workflow := finishMain(e)
				proxy, address := f.start(t, e, true)
				podsweep := startBehind(t, e, address, "--exec-protocol", protocol)

				succeedsByExec(t, e, workflow)
				assert.Zero(t, podsweep.Metric(execFailures))
				assert.Equal(t, []string{"101"}, execStatuses(e, proxy))
			})
		}
	}
}

func TestAProxyThatDropsUpgradesLeavesTheStopToTheKubelet(t *testing.T) {
	t.Parallel()
	for _, f := range frontends {
		t.Run(f.program, func(t *testing.T) {
			t.Parallel()
			e := testenv.New(t, shared)
			workflow := finishMain(e)
			proxy, address := f.start(t, e, false)
			podsweep := startBehind(t, e, address)

			record := succeeds(t, e, workflow)
			assert.NotZero(t, record.KubeletStop)
			assert.Contains(t, record.Undeliverable, "Upgrade request required")
			assert.Contains(t, e.Logs(workflow, "proxy"), "got TERM")
			assert.NotZero(t, podsweep.Metric(execFailures, "stage=upgrade"))
			assert.Subset(t, []string{"400"}, execStatuses(e, proxy))
		})
	}
}

// finishMain runs a workflow until only its sidecar is left, so that every exec is for the sidecar.
func finishMain(e *testenv.Env) (workflow string) {
	e.StartArgo(noArgoCleanup)
	workflow = e.Submit(meshed, on(cluster.Node), shortGrace)
	e.AwaitPod(workflow, testenv.Terminated(testenv.Uploader()))
	return workflow
}

func (f frontend) start(t *testing.T, e *testenv.Env, upgrades bool) (proxy *cluster.Process, address string) {
	t.Helper()
	dir, address := t.TempDir(), shared.Address("127.0.0.1")
	configuration, err := template.ParseFiles(filepath.Join("testdata", f.configuration))
	require.NoError(t, err)
	file, err := os.Create(filepath.Join(dir, f.configuration))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, configuration.Execute(file, struct {
		Dir, Address, APIServer, Certificate, Key string
		Upgrades                                  bool
	}{dir, address, strings.TrimPrefix(cluster.APIServer, "https://"), cluster.CertificateFile, cluster.KeyFile, upgrades}))

	cmd := exec.Command(filepath.Join(shared.Programs.Wide.Proxies, f.program), f.flag, file.Name())
	cmd.Env = append(cmd.Environ(), "LD_LIBRARY_PATH="+shared.Programs.Wide.ProxyLibraries)
	proxy, err = cluster.Start(cmd, filepath.Join(shared.Logs, e.Namespace, "proxy.log"))
	require.NoError(t, err)
	t.Cleanup(proxy.Kill)
	ctx, cancel := context.WithTimeout(t.Context(), e.Timeout)
	defer cancel()
	require.NoError(t, proxy.Await(ctx, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
	return proxy, address
}

// startBehind starts a podsweep that sends every request to the address.
func startBehind(t *testing.T, e *testenv.Env, address string, args ...string) *testenv.Process {
	t.Helper()
	account, kubeconfig := e.NewAccount(testenv.PodsweepRules()), filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, shared.WriteKubeconfig(kubeconfig, "https://"+address, account.Token, e.Namespace))
	return e.StartPodsweepWith(testenv.Options{Account: account, Direct: true, Args: append(args, "--kubeconfig", kubeconfig)})
}

var loggedExec = regexp.MustCompile(`(?m)^(\d+) \w+ \S+/exec\?`)

// execStatuses waits until the proxy has logged an exec, and returns the HTTP status of each.
func execStatuses(e *testenv.Env, proxy *cluster.Process) (statuses []string) {
	e.Await("the proxy to log an exec", func() bool { return loggedExec.MatchString(proxy.Output()) })
	for _, match := range loggedExec.FindAllStringSubmatch(proxy.Output(), -1) {
		statuses = append(statuses, match[1])
	}
	return statuses
}
