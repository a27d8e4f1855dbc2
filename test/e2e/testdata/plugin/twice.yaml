# Two stops that the plugin cannot tell apart by their calls. The update that starts the second also ends the daemon's node.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: twice-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: first, template: stop}
        - - {name: work, template: work}
        - - {name: second, template: stop}
    - name: work
      steps:
        - - {name: daemon, template: daemon}
    - name: daemon
      daemon: true
      container: {image: "podsweep.test/busybox:1", command: [/sidecar]}
    - name: stop
      inputs:
        parameters: [{name: timeout, value: 5m}]
      retryStrategy: {limit: "1"}
      plugin:
        podsweep: {action: stop, timeout: "{{inputs.parameters.timeout}}"}
