# -- Replaces the chart's name in names and labels
nameOverride: ""
# -- Replaces the whole name of the release's objects
fullnameOverride: ""
# -- Namespace to install into, if not the release's
namespaceOverride: ""
# -- Labels for every object
commonLabels: {}

image:
  # -- Registry that you pushed the image to. Empty means an image that is already on the nodes
  registry: ""
  # -- Repository of the image
  repository: podsweep
  # -- Tag of the image. Empty means the chart's appVersion
  tag: ""
  # -- Digest to pin the image to
  digest: ""
  # -- Pull policy of the image
  pullPolicy: IfNotPresent
# -- Pull secrets, each as `{name: ...}`. The plugin runs in Argo's agent pod, which has the workflow's
imagePullSecrets: []

controller:
  # -- Install `podsweep run`. Turn it off for a release that holds only the webhook, the plugin or the node agent
  enabled: true
# -- Number of replicas. One acts, and the others stand by
replicas: 1
leaderElection:
  # -- Act only while holding the release's Lease
  enabled: true
# -- Serve only the namespace of the install, with a Role. Only `config.forceDeleteLostAfter` and the webhook's Job then need a ClusterRole
singleNamespace: false

# The settings of `podsweep run`. Any other key of its config file can be added here. RBAC follows them.
config:
  # -- Namespaces to serve, with a Role in each. Empty means all, with a ClusterRole
  namespaces: []
  # -- Namespaces to leave alone
  excludeNamespaces: []
  # -- Serve only the pods that match this label selector
  selector: ""
  # -- Log what would be done, with read permissions only
  dryRun: false
  # -- Stopping leftover containers: `enforce`, `observe` or `off`
  stop: enforce
  # -- Labelling and deleting finished pods: `enforce`, `observe` or `off`
  gc: enforce
  # -- Suspend the Jobs and shut down the child workflows that a workflow was waiting for when it was cut short
  stopOwned: false
  # -- Namespace of Argo's controller. Empty means that of the install
  argoNamespace: ""
  # -- Name of its ConfigMap. If it is given, podsweep may read no other
  argoConfigMap: ""
  # -- `debug`, `info`, `warn` or `error`
  logLevel: info
  # -- `text` or `json`
  logFormat: text
# -- More flags for `podsweep run`. RBAC does not follow them, so prefer `config`
extraArgs: []
# -- More environment variables for `podsweep run`
extraEnv: []

rbac:
  # -- Create the roles and bindings
  create: true
  # -- Groups that may read the published settings and the pause
  stateReaders: ["system:authenticated"]
  # -- Let the controller add the ephemeral container that sends TERM where neither exec nor the image patch can
  ephemeralContainers: true
  # -- Let a controller that serves all namespaces list and watch cluster nodes, to tell when a workflow is stuck on one
  readNodes: true
  # -- Grant the rights of `config.stopOwned` without turning it on, so that teams can, by `podsweep/stop-owned`
  stopOwned: false
serviceAccount:
  # -- Create the controller's account
  create: true
  # -- Name of that account. Empty means the release's full name
  name: ""
  # -- Annotations for that account
  annotations: {}
admissionPolicy:
  # -- Confine the patches and deletes of the controller and the plugin with a ValidatingAdmissionPolicy
  enabled: false
  # -- What a violation leads to. Use `[Warn, Audit]` to try it out
  validationActions: [Deny]

# -- Requests and limits of the controller. Its memory grows with the number of workflow pods
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 1Gi}
# -- Security context of the controller's and the webhook's pods. The user is the image's, or the one that OpenShift assigns
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# -- Security context of every container
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# -- Timing of the liveness probe
livenessProbe: {periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 3}
# -- Timing of the readiness probe
readinessProbe: {periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 5}
# -- Annotations for the controller's pods
podAnnotations: {}
# -- Labels for the controller's pods
podLabels: {}
# -- Node selector of the controller and the webhook
nodeSelector: {kubernetes.io/os: linux}
# -- Tolerations of the controller and the webhook
tolerations: []
# -- Affinity of the controller. Empty means that replicas prefer different nodes
affinity: {}
# -- Topology spread constraints of the controller
topologySpreadConstraints: []
# -- Priority class of the controller and the webhook
priorityClassName: ""
pdb:
  # -- Create a PodDisruptionBudget for the controller, and one for the webhook
  enabled: true
  # -- Replicas that a drain may take at once
  maxUnavailable: 1

test:
  # -- Labels for the pods of `helm test` and of the Job that gives claims back, over `podLabels`. These keep them out of a mesh, whose proxy would never exit
  podLabels: {sidecar.istio.io/inject: "false", kuma.io/sidecar-injection: disabled}
  # -- Annotations for those pods, which do not get `podAnnotations`
  podAnnotations: {linkerd.io/inject: disabled, consul.hashicorp.com/connect-inject: "false", openservicemesh.io/sidecar-injection: disabled}

networkPolicy:
  # -- Let in only scrapes and calls of the webhook, and let out only what `egress` allows
  enabled: false
  # -- Peers that may scrape. Empty means any
  ingressFrom: []
  # -- Egress rules. The default is the usual ports of the API server and of DNS
  egress:
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: 53}
        - {protocol: UDP, port: 53}

serviceMonitor:
  # -- Create a ServiceMonitor
  enabled: false
  # -- Labels by which your Prometheus selects it
  additionalLabels: {}
  # -- Time between scrapes
  interval: 30s
prometheusRule:
  # -- Create a PrometheusRule with the alerts
  enabled: false
  # -- Labels by which your Prometheus selects it
  additionalLabels: {}
  # -- Labels for every alert
  alertLabels: {}
  # -- The `runbook_url` of each alert, in which `{alert}` stands for its name. Empty means the table of alerts in the manual
  runbookURL: ""
  # -- Label matchers for the controller's series. Empty means those that the ServiceMonitor gives
  selector: ""
  # -- Label matchers for the series of Argo's controller. Empty means any in Argo's namespace
  argoSelector: ""
  # -- Seconds that due work may wait before cleanup counts as late
  lateSeconds: 300
dashboard:
  # -- Create a ConfigMap with the Grafana dashboard
  enabled: false
  # -- Labels by which Grafana's sidecar finds it
  labels: {grafana_dashboard: "1"}
  # -- Annotations for it, such as its folder
  annotations: {}

nodeAgent:
  # -- Run `podsweep node` on every node. It has the runtime's socket, which amounts to root there
  enabled: false
  # -- Path of the container runtime's socket on the nodes. Its directory is mounted
  runtimeSocket: /run/containerd/containerd.sock
  # -- Namespaces to serve, with a Role in each. Empty means those of the controller
  namespaces: []
  # -- Serve only the pods that match this label selector. Empty means the agent's default
  selector: ""
  # -- More flags for `podsweep node`
  extraArgs: []
  # -- Requests and limits of the agent
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  # -- Security context of its pods. The socket belongs to root
  podSecurityContext:
    runAsUser: 0
    seccompProfile: {type: RuntimeDefault}
  # -- Node selector of the agent
  nodeSelector: {kubernetes.io/os: linux}
  # -- Tolerations of the agent
  tolerations: [{operator: Exists}]
  # -- Priority class of the agent
  priorityClassName: ""

webhook:
  # -- Run `podsweep webhook`, which makes injected sidecars native. It follows `config`: its recipes, its scope and its dry run
  enabled: false
  # -- `enforce`, or `observe` to only note on each pod what would be moved
  mode: enforce
  # -- Number of replicas. All of them answer
  replicas: 2
  # -- How long the API server waits for it, before it creates the pod as it is
  timeoutSeconds: 2
  # -- Have cert-manager issue its certificate. Otherwise a Job does, which may update the webhook's Secret and its configuration
  certManager: false
  # -- Peers that may call it, under `networkPolicy.enabled`. Empty means any, as the API server's address differs between clusters
  ingressFrom: []
  # -- Requests and limits of the webhook and of that Job
  resources:
    requests: {cpu: 20m, memory: 32Mi}
    limits: {memory: 256Mi}
  # -- Annotations for their pods. The API server is in no mesh, so these keep them out of one
  podAnnotations: {sidecar.istio.io/inject: "false", linkerd.io/inject: disabled}

plugin:
  # -- Install the executor plugin
  enabled: false
  # -- Namespaces whose workflows get it. Required with the plugin
  namespaces: []
  # -- Let it delete pods
  allowDelete: false
  # -- Accounts that those workflows run as. Each gets the token Secret and the rights that Argo's agent pod needs
  workflowServiceAccounts: [default]
  # -- Make the token Secrets of those accounts, unless they exist. Turn it off if they do and you deploy by `helm template`, which cannot tell
  createWorkflowTokens: true
  # -- More flags for `podsweep plugin`
  extraArgs: []
  # -- Requests and limits of the plugin. Argo requires both
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {cpu: 500m, memory: 256Mi}
