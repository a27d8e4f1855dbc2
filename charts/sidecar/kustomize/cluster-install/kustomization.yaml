# Runs podsweep in the controller's pod of Argo's cluster-install manifests.
# Their roles already allow its work on pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [state.yaml]
patches:
  - target: {group: apps, kind: Deployment, name: workflow-controller}
    path: container.yaml
