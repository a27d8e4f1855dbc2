package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StaticPods is the directory from which the kubelet runs static pods.
const StaticPods = stateDir + "/static-pods"

// Relative paths are under stateDir.
var (
	etcdFlags = []string{
		"--data-dir=etcd", "--quota-backend-bytes=8589934592", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379",
		"--listen-peer-urls=http://127.0.0.1:2380",
	}
	commonAPIServerFlags = []string{
		"--etcd-servers=http://127.0.0.1:2379", "--secure-port=443", "--advertise-address=" + Host,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
		// WatchList needs etcd 3.4.31. On Debian's 3.4.23 it breaks watches.
		"--feature-gates=WatchList=false",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		// There is no kube-proxy, so a webhook's Service is reached at its endpoints.
		"--enable-aggregator-routing",
		"--kubelet-preferred-address-types=InternalIP", "--allow-privileged",
	}
	schedulerFlags = []string{
		"--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000",
	}
	controllerManagerFlags = append([]string{
		"--root-ca-file=tls.crt", "--service-account-private-key-file=accounts.key", "--flex-volume-plugin-dir=volume-plugins",
		// The benchmark keeps more finished pods than the default allows.
		"--terminated-pod-gc-threshold=0",
	}, schedulerFlags...)
	containerdFlags = []string{"--config=containerd.toml", "--log-level=warn"}
)

func kubeletFlags(nodeIP string) []string {
	return []string{"--kubeconfig=kubeconfig", "--config=kubelet.yaml", "--node-ip=" + nodeIP, "--housekeeping-interval=50s"}
}

func (c *Cluster) apiServerFlags() []string {
	flags := slices.Clone(commonAPIServerFlags)
	if strings.HasPrefix(c.Programs.KubernetesVersion, "1.29.") {
		flags = append(flags, "--feature-gates=ValidatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	}
	if c.restartRulesAreAlpha() {
		flags = append(flags, "--feature-gates=ContainerRestartRules=true")
	}
	if c.wide() {
		flags = append(flags, egressFlag)
	}
	return flags
}

func (c *Cluster) restartRulesAreAlpha() bool {
	return strings.HasPrefix(c.Programs.KubernetesVersion, "1.34.")
}

// Pods can reach Host and the other pods of their node, and nothing else.
const cniConfiguration = `{"cniVersion": "0.4.0", "name": "test", "plugins": [{
  "type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": "` + Host + `/32"}]}}]}
`

// Without CAP_SYS_RESOURCE no OOM score can be lowered: hence restrict_oom_score_adj here and oomScoreAdj below.
const containerdConfiguration = `version = 2
root = "` + stateDir + `/containerd"
grpc.address = "` + ContainerdSocket + `"
[plugins."io.containerd.internal.v1.opt"]
path = "` + stateDir + `/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + SidecarImage + `"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {bin_dir = %q, conf_dir = "` + stateDir + `/cni"}
`

const kubeletConfiguration = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + ContainerdSocket + `
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
address: %s
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
# From 1.35 the kubelet otherwise refuses a host with cgroup v1.
failCgroupV1: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
# Nothing answers there, but with no address every pod gets warning Events.
clusterDNS: [` + Host + `]
volumePluginDir: ` + stateDir + `/volume-plugins
staticPodPath: ` + StaticPods + `
maxPods: 500
kubeAPIQPS: 500
kubeAPIBurst: 1000
eventRecordQPS: 500
eventBurst: 1000
registryPullQPS: 0
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
`

// writeNodeConfiguration writes to the node whose files root leads to. It is empty for the first.
func (c *Cluster) writeNodeConfiguration(root, nodeIP, subnet string) error {
	// The kubelet watches the directory only if it exists at the start.
	if err := os.MkdirAll(root+StaticPods, 0o755); err != nil {
		return err
	}
	kubelet := fmt.Sprintf(kubeletConfiguration, nodeIP)
	if c.restartRulesAreAlpha() {
		// Without cgroupsPerQOS, that kubelet can panic in its code for resizing when a pod is deleted as it starts.
		kubelet += "featureGates: {ContainerRestartRules: true, InPlacePodVerticalScaling: false}\n"
	}
	return writeState(root, map[string]string{
		"cni/10-test.conflist": fmt.Sprintf(cniConfiguration, subnet),
		"containerd.toml":      fmt.Sprintf(containerdConfiguration, c.Programs.CNI),
		"kubelet.yaml":         kubelet,
	})
}

func writeState(root string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(root, stateDir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}
