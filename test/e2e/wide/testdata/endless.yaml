# One step that never ends by itself. Kubernetes evicts it as soon as its node is unreachable, and not after the usual five minutes.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: endless-
spec:
  entrypoint: main
  podSpecPatch: "terminationGracePeriodSeconds: 1"
  tolerations:
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar]
