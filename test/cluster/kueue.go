package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// QueueLabel names the Kueue queue that a pod waits in.
const QueueLabel = "kueue.x-k8s.io/queue-name"

const kueueConfiguration = `apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kueue-system
integrations: {frameworks: [pod]}
internalCertManagement: {enable: false}
featureGates: {VisibilityOnDemand: false}
leaderElection: {leaderElect: false}
metrics: {bindAddress: "0"}
health: {healthProbeBindAddress: "0"}
webhook: {host: %s, port: %s, certDir: ` + stateDir + `}
`

// Kueue reads a certificate from a fixed folder of /etc, even with its metrics off. It gets an /etc of its own, which leaves the machine's as it is.
const withOwnEtc = `mount -t tmpfs tmpfs /etc && mkdir -p /etc/kueue/metrics/certs && cp tls.crt tls.key /etc/kueue/metrics/certs && exec "$@"`

// The quota is more than any test asks for.
const clusterQueue = `apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: all}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: any
          resources: [{name: cpu, nominalQuota: 100}, {name: memory, nominalQuota: 100Gi}]
`

const localQueue = `apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: %q, name: %q}
spec: {clusterQueue: all}
`

// CreateQueue makes a queue of the real Kueue, which starts on first use. It needs the wide cluster.
func (c *Cluster) CreateQueue(ctx context.Context, namespace, name string) error {
	if err := c.kueue(); err != nil {
		return err
	}
	return create(ctx, fmt.Sprintf(localQueue, namespace, name))
}

func create(ctx context.Context, manifests string) error {
	cmd := exec.CommandContext(ctx, "kubectl", "create", "--validate=false", "--filename=-")
	cmd.Stdin = strings.NewReader(manifests)
	return Run(cmd).Err()
}

func (c *Cluster) startKueue() error {
	if !c.wide() {
		return errors.New("only the wide cluster has Kueue")
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	// Kueue exits if a CRD is not served yet.
	for _, args := range [][]string{{"create", "--validate=false"}, {"wait", "--for=condition=Established", "--timeout=" + startTimeout.String()}} {
		if err := Run(exec.CommandContext(ctx, "kubectl", append(args, "--filename", c.Programs.Wide.KueueCRDs)...)).Err(); err != nil {
			return err
		}
	}
	address := c.Address("127.0.0.1")
	host, port, _ := strings.Cut(address, ":")
	if err := writeState("", map[string]string{"kueue.yaml": fmt.Sprintf(kueueConfiguration, host, port)}); err != nil {
		return err
	}
	kueue, err := startDaemon(filepath.Join(c.Logs, "kueue.log"), []string{
		"unshare", "--mount", "sh", "-c", withOwnEtc, "sh", filepath.Join(c.Programs.Wide.Kueue, "kueue"), "--config=kueue.yaml", "--zap-log-level=2",
	})
	if err != nil {
		return err
	}
	if err := create(ctx, clusterQueue); err != nil {
		return err
	}
	// This is the one webhook of Kueue's that plain pods need.
	hook := c.webhook("kueue", "true", registrationv1.Create)
	hook.ClientConfig.URL = ptr.To("https://" + address + "/mutate--v1-pod")
	hook.ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: QueueLabel, Operator: metav1.LabelSelectorOpExists}}}
	if err := c.register(ctx, "kueue", hook); err != nil {
		return err
	}
	return kueue.Await(ctx, func() error {
		pod, err := c.tryPod(ctx, metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Labels: map[string]string{QueueLabel: "probe"}})
		if err == nil && len(pod.Spec.SchedulingGates) == 0 {
			return errNotCalled
		}
		return err
	})
}
