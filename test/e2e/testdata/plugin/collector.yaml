# A daemon with a sidecar that the operator's recipe leaves to finish, and then a stop.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: collector-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: work, template: work}
        - - {name: stop, template: stop}
    - name: work
      steps:
        - - {name: daemon, template: daemon}
    - name: daemon
      daemon: true
      metadata:
        annotations:
          podsweep.test/inject: '{name: collector, image: "podsweep.test/busybox:1", command: [/sidecar]}'
      container: {image: "podsweep.test/busybox:1", command: [/sidecar]}
    - name: stop
      plugin:
        podsweep: {action: stop}
