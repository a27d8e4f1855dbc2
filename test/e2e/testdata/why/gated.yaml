# One step that runs until /tmp/go appears.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: gated-
spec:
  entrypoint: main
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]
