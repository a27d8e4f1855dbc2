# A kustomization of Argo's own manifests plus the sidecar. The test fills in the variables.
namespace: ${namespace}
resources: ["${manifests}"]
components: ["${sidecar}"]
images:
  - {name: podsweep, newName: podsweep.test/podsweep, newTag: "1"}
  - {name: "${controllerImage}", newName: podsweep.test/workflow-controller, newTag: "1"}
patches:
  # The test cluster has the CRDs, and needs no UI.
  - target: {kind: CustomResourceDefinition}
    patch: "{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}"
  - target: {name: argo-server.*}
    patch: "{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}"
  # With no cleanup workers, Argo is as stuck as when they are all held.
  - target: {kind: Deployment, name: workflow-controller}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/imagePullPolicy, value: Never}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --pod-cleanup-workers=0}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--executor-image=podsweep.test/argoexec:1"}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --executor-image-pull-policy=Never}
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: DEFAULT_REQUEUE_TIME, value: 1s}}
