# Stops and deletes what one branch left, while two others still work. The exit handler ends those.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: tidy-
spec:
  entrypoint: main
  onExit: stop
  templates:
    - name: main
      dag:
        tasks:
          - {name: busy, template: busy}
          - {name: unschedulable, template: unschedulable}
          - {name: work, template: work}
          - {name: stop, template: stop, depends: work}
          - {name: delete, template: delete, depends: stop}
          - {name: again, template: delete, depends: delete, when: "{{tasks.delete.outputs.parameters.deleted}} == 1"}

    - name: stop
      plugin:
        podsweep: {action: stop}
    - name: delete
      plugin:
        podsweep: {action: delete, selector: tier=scratch, phases: [Succeeded, Running]}
      outputs:
        parameters:
          - {name: deleted, valueFrom: {supplied: {}}}

    - name: work
      steps:
        - - {name: daemon, template: daemon}
          - {name: scratch, template: scratch}
          - {name: precious, template: precious}
    # Its grace outlasts one call of the plugin.
    - name: daemon
      daemon: true
      metadata: {labels: {tier: scratch}}
      podSpecPatch: "terminationGracePeriodSeconds: 4"
      container: {image: podsweep.test/busybox:1, command: [/sidecar, -ignore-term]}
    - name: scratch
      metadata: {labels: {tier: scratch}}
      container: {image: podsweep.test/busybox:1, command: ["true"]}
    - name: precious
      container: {image: podsweep.test/busybox:1, command: ["true"]}
    - name: busy
      metadata: {labels: {tier: scratch}}
      container: {image: podsweep.test/busybox:1, command: [/sidecar]}
    - name: unschedulable
      nodeSelector: {pool: none}
      container: {image: podsweep.test/busybox:1, command: ["true"]}
