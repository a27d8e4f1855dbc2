# Runs podsweep in the controller's pod of Argo's cluster-install manifests.
# Their roles already allow its work on pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [state.yaml]
patches:
  - target: {group: apps, kind: Deployment, name: workflow-controller}
    path: container.yaml
  # Only the kubelet's Events say why a volume keeps a pod from starting, and only an ephemeral container
  # reaches a sidecar with no shell under Kueue. Each of Argo's installs has one of these roles.
  - target: {group: rbac.authorization.k8s.io, kind: ClusterRole, name: argo-cluster-role}
    patch: &rules |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [events], verbs: [list, watch]}}
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}}
  - target: {group: rbac.authorization.k8s.io, kind: Role, name: argo-role}
    patch: *rules
