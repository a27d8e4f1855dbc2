# Three steps in a row, whose pods stay until the workflow has ended.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: three-
spec:
  entrypoint: main
  podGC: {strategy: OnWorkflowCompletion}
  templates:
    - name: main
      steps: [[{name: a, template: one}], [{name: b, template: one}], [{name: c, template: one}]]
    - name: one
      container: {image: podsweep.test/busybox:1, command: ["true"]}
