# Runs podsweep in the controller's pod of Argo's cluster-install manifests.
# Their roles already allow all that it does, so it adds none.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {group: apps, kind: Deployment, name: workflow-controller}
    path: container.yaml
