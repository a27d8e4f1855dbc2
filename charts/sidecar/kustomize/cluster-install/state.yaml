# podsweep keeps its pause here, and publishes its settings for every signed-in user.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podsweep-sidecar-state
  labels: {podsweep/state: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podsweep-sidecar-state}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podsweep-sidecar-state], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podsweep-sidecar-state}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podsweep-sidecar-state}
subjects:
  - {kind: ServiceAccount, name: argo}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podsweep-sidecar-state-readers}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podsweep-sidecar-state], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podsweep-sidecar-state-readers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podsweep-sidecar-state-readers}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: system:authenticated}
