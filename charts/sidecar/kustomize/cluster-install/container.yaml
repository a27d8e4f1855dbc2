# A strategic merge would put podsweep first, where kubectl and other patches expect the controller.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: podsweep
    image: podsweep:v0.1.0
    args:
      - run
      - --argo-namespace=$(POD_NAMESPACE)
      - --state-configmap=podsweep-sidecar-state
      - --leader-elect
    env:
      - name: POD_NAMESPACE
        valueFrom:
          fieldRef: {fieldPath: metadata.namespace}
    ports:
      - {name: podsweep, containerPort: 9477}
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
