# A task with an exit hook. Its pod stays Pending, even for long after it is deleted.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: pending-
spec:
  entrypoint: main
  templates:
    - name: main
      dag:
        tasks:
          - {name: work, template: work, hooks: {exit: {template: teardown}}}
    - name: work
      podSpecPatch: "terminationGracePeriodSeconds: 600"
      initContainers:
        - {name: gate, image: "podsweep.test/busybox:1", command: [/sidecar, -ignore-term]}
      container: {image: "podsweep.test/busybox:1", command: ["true"]}
    - name: teardown
      container: {image: "podsweep.test/busybox:1", command: [sleep, "12"]}
