# A task's exit hook stays Pending until /tmp/go appears in its init container, and another task waits for it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: exit-hook-
spec:
  entrypoint: main
  podSpecPatch: "terminationGracePeriodSeconds: 2"
  templates:
    - name: main
      dag:
        tasks:
          - {name: first, template: work, hooks: {exit: {template: teardown}}}
          - {name: second, template: work, depends: first}
    - name: work
      container: {image: "podsweep.test/busybox:1", command: ["true"]}
    - name: teardown
      initContainers:
        - {name: gate, image: "podsweep.test/busybox:1", command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]}
      container: {image: "podsweep.test/busybox:1", command: [sh, -c, "sleep 2; echo torn down"]}
