# It takes one mutex, and then another. Two of these, with the parameters swapped, wait for each other.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: deadlock-
spec:
  entrypoint: main
  arguments:
    parameters: [{name: first, value: a}, {name: second, value: b}]
  templates:
    - name: main
      steps: [[{name: outer, template: outer}]]
    - name: outer
      synchronization: {mutexes: [{name: "{{workflow.parameters.first}}"}]}
      steps: [[{name: gate, template: gate}], [{name: inner, template: inner}]]
    - name: gate
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]
    - name: inner
      synchronization: {mutexes: [{name: "{{workflow.parameters.second}}"}]}
      container: {image: podsweep.test/busybox:1, command: ["true"]}
