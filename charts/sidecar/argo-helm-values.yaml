# Values for argo-helm's argo-workflows chart that run podsweep in the controller's pod.
# Helm replaces lists: if you already have extraContainers or extraObjects, add these entries to yours.
controller:
  extraContainers:
    - name: podsweep
      # The chart does not template this list, so put your registry here.
      image: podsweep:v0.1.0
      args:
        - run
        - --argo-namespace=$(POD_NAMESPACE)
        - --state-configmap=podsweep-sidecar-state
        - --leader-elect
        - --leader-elect-name=podsweep-sidecar
        # With singleNamespace:
        # - --namespace=$(POD_NAMESPACE)
      env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
      ports:
        - {name: podsweep, containerPort: 9477}
      # A readiness probe would take the controller's metrics out of its Service along with podsweep.
      livenessProbe:
        httpGet: {path: /healthz, port: podsweep}
        periodSeconds: 20
        timeoutSeconds: 10
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 1Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}

# The controller's own role lacks exec over WebSocket, ephemeral containers, Namespaces, reading Events, and the Leases and the ConfigMap of these names.
extraObjects:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: '{{ ternary "Role" "ClusterRole" .Values.singleNamespace }}'
    metadata:
      name: '{{ include "argo-workflows.controller.fullname" . }}-podsweep-exec'
      namespace: '{{ ternary (include "argo-workflows.namespace" .) "" .Values.singleNamespace }}'
    rules:
      - {apiGroups: [""], resources: [pods/exec], verbs: [get]}
      - {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
      - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
      - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: '{{ ternary "Role" "ClusterRole" .Values.singleNamespace }}Binding'
    metadata:
      name: '{{ include "argo-workflows.controller.fullname" . }}-podsweep-exec'
      namespace: '{{ ternary (include "argo-workflows.namespace" .) "" .Values.singleNamespace }}'
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: '{{ ternary "Role" "ClusterRole" .Values.singleNamespace }}'
      name: '{{ include "argo-workflows.controller.fullname" . }}-podsweep-exec'
    subjects:
      - kind: ServiceAccount
        name: '{{ include "argo-workflows.controllerServiceAccountName" . }}'
        namespace: '{{ include "argo-workflows.namespace" . }}'
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: '{{ include "argo-workflows.controller.fullname" . }}-podsweep-lease'
      namespace: '{{ include "argo-workflows.namespace" . }}'
    rules:
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podsweep-sidecar, podsweep-sidecar-state], verbs: [get, update]}
      - {apiGroups: [""], resources: [configmaps], resourceNames: [podsweep-sidecar-state], verbs: [list, watch, patch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: '{{ include "argo-workflows.controller.fullname" . }}-podsweep-lease'
      namespace: '{{ include "argo-workflows.namespace" . }}'
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: Role
      name: '{{ include "argo-workflows.controller.fullname" . }}-podsweep-lease'
    subjects:
      - kind: ServiceAccount
        name: '{{ include "argo-workflows.controllerServiceAccountName" . }}'
        namespace: '{{ include "argo-workflows.namespace" . }}'
  # podsweep keeps its pause here, and publishes its settings for every signed-in user.
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: podsweep-sidecar-state
      namespace: '{{ include "argo-workflows.namespace" . }}'
      labels: {podsweep/state: "true"}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: podsweep-sidecar-state-readers
      namespace: '{{ include "argo-workflows.namespace" . }}'
    rules:
      - {apiGroups: [""], resources: [configmaps], resourceNames: [podsweep-sidecar-state], verbs: [get, list, watch]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: podsweep-sidecar-state-readers
      namespace: '{{ include "argo-workflows.namespace" . }}'
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podsweep-sidecar-state-readers}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
