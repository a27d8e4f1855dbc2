package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	konnectivitySocket = stateDir + "/konnectivity.sock"
	egressFlag         = "--egress-selector-config-file=egress.yaml"
)

// Only what goes to a kubelet, a pod or a Service takes the tunnel. The tests' webhook has a URL, and is called directly.
const egressConfiguration = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection:
      proxyProtocol: GRPC
      transport: {uds: {udsName: ` + konnectivitySocket + `}}
`

// startKonnectivity starts the server. With destHost as its only strategy, each node is reached by its own agent or not at all.
func (c *Cluster) startKonnectivity(ctx context.Context) error {
	if err := writeState("", map[string]string{"egress.yaml": egressConfiguration}); err != nil {
		return err
	}
	server, err := startDaemon(filepath.Join(c.Logs, "konnectivity-server.log"), []string{
		filepath.Join(c.Programs.Wide.Konnectivity, "server"), "--proxy-strategies=destHost",
		"--mode=grpc", "--uds-name=" + konnectivitySocket, "--server-port=0",
		"--agent-bind-address=" + Host, "--cluster-cert=" + CertificateFile, "--cluster-key=" + KeyFile,
	})
	if err != nil {
		return err
	}
	return server.Await(ctx, func() error {
		_, err := os.Stat(konnectivitySocket)
		return err
	})
}

// startAgent starts a node's agent in the network that enter leads to, or else in the cluster's.
func (c *Cluster) startAgent(enter []string, node, nodeIP string) (*Process, error) {
	return startDaemon(filepath.Join(c.Logs, node+"-konnectivity-agent.log"), slices.Concat(enter, []string{
		filepath.Join(c.Programs.Wide.Konnectivity, "agent"), "--agent-identifiers=ipv4=" + nodeIP,
		"--proxy-server-host=" + Host, "--ca-cert=" + CertificateFile,
	}))
}

// awaitTunnel waits until the API server reaches the node's kubelet.
func (c *Cluster) awaitTunnel(ctx context.Context, agent *Process, node string) error {
	return agent.Await(ctx, func() error {
		return c.Kube.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("healthz").
			Timeout(5 * time.Second).Do(ctx).Error()
	})
}
