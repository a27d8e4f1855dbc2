# The same for Argo's namespace-install manifests: podsweep serves the controller's namespace only.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../cluster-install
patches:
  - target: {group: apps, kind: Deployment, name: workflow-controller}
    patch: |
      - {op: test, path: /spec/template/spec/containers/1/name, value: podsweep}
      - {op: add, path: /spec/template/spec/containers/1/args/-, value: "--namespace=$(POD_NAMESPACE)"}
