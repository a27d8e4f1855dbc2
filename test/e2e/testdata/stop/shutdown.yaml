# One step runs and one cannot be scheduled. The exit handler runs until /tmp/go appears.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: shutdown-
spec:
  entrypoint: main
  onExit: handler
  archiveLogs: true
  templates:
    - name: main
      steps:
        - - {name: running, template: running}
          - {name: unschedulable, template: unschedulable}
    - name: running
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar, -exit-code, "143"]
    - name: unschedulable
      nodeSelector: {podsweep.test/no-such: node}
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar]
    - name: handler
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]
