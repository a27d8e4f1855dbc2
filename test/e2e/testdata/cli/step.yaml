# One step that ends at once. Tests inject the sidecars that it leaves running.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: step-
spec:
  entrypoint: main
  podSpecPatch: '{"terminationGracePeriodSeconds": 3}'
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, echo working]
