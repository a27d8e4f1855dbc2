# Three steps in a row, each of which needs the output of the one before. Their pods are deleted with no delay.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: chain-
spec:
  entrypoint: main
  archiveLogs: true
  podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
  templates:
    - name: main
      steps:
        - - name: first
            template: link
            arguments:
              parameters: [{name: trail, value: ""}, {name: code, value: "0"}]
        - - name: failing
            template: link
            continueOn: {failed: true}
            arguments:
              parameters: [{name: trail, value: "{{steps.first.outputs.parameters.trail}}"}, {name: code, value: "3"}]
        - - name: last
            template: link
            arguments:
              parameters: [{name: trail, value: "{{steps.failing.outputs.parameters.trail}}"}, {name: code, value: "0"}]
    - name: link
      inputs:
        parameters: [{name: trail}, {name: code}]
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, 'printf %s "$0-$1" | tee /tmp/trail; exit "$1"', "{{inputs.parameters.trail}}", "{{inputs.parameters.code}}"]
      outputs:
        parameters:
          - name: trail
            valueFrom: {path: /tmp/trail}
