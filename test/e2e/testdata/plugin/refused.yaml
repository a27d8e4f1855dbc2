# Steps that the plugin must fail, and an exit handler that meets a Pending pod.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: refused-
spec:
  entrypoint: main
  onExit: pending
  templates:
    - name: main
      dag:
        failFast: false
        tasks:
          - {name: unschedulable, template: unschedulable}
          - {name: work, template: work}
          - {name: impatient, template: impatient, depends: work}
          - {name: field, template: field}
          - {name: action, template: action}
          - {name: delete, template: delete}
          - {name: foreign, template: foreign}

    - {name: impatient, plugin: {podsweep: {action: stop, timeout: 20s}}}
    - {name: field, plugin: {podsweep: {action: stop, selecter: a=b}}}
    - {name: action, plugin: {podsweep: {action: purge}}}
    - {name: delete, plugin: {podsweep: {action: delete}}}
    - {name: foreign, plugin: {slack: {text: hello}}}
    - {name: pending, plugin: {podsweep: {action: stop, phases: [Pending]}}}

    - name: work
      steps:
        - - {name: daemon, template: daemon}
    - name: daemon
      daemon: true
      podSpecPatch: "terminationGracePeriodSeconds: 600"
      container: {image: podsweep.test/busybox:1, command: [/sidecar, -ignore-term]}
    - name: unschedulable
      nodeSelector: {pool: none}
      container: {image: podsweep.test/busybox:1, command: ["true"]}
