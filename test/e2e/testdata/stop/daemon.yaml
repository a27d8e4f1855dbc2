# A daemon that ignores TERM, needed by one step. Another step runs after it, until /tmp/go appears.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: daemon-
spec:
  entrypoint: main
  podSpecPatch: "terminationGracePeriodSeconds: 2"
  templates:
    - name: main
      steps:
        - - {name: first, template: with-daemon}
        - - {name: later, template: later}
    - name: with-daemon
      steps:
        - - {name: server, template: server}
        - - {name: client, template: client}
    - name: server
      daemon: true
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar, -ignore-term]
    - name: client
      container: &gated
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]
    - name: later
      container: *gated
