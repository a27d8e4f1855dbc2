# The first step's pod is deleted as soon as its result is recorded, which would free its volume. The second waits for /tmp/go.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: early-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: first, template: goes-early}]
        - [{name: second, template: wait-for-the-test}]
    - name: goes-early
      metadata:
        annotations: {podsweep/retain-succeeded: 0s}
      container:
        image: podsweep.test/busybox:1
        command: ["true"]
    - name: wait-for-the-test
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.2; done"]
