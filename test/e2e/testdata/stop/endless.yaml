# One step that runs until it gets TERM.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: endless-
spec:
  entrypoint: main
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar, -exit-code, "143"]
