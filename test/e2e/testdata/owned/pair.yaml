# It waits for the Job NAME-job and the workflow NAME-child. The template gated can be its exit handler.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: pair
spec:
  entrypoint: both
  arguments:
    parameters: [{name: action, value: create}]
  templates:
    - name: both
      dag:
        tasks:
          - name: job
            templateRef: {name: maker, template: job}
            arguments: {parameters: [{name: job, value: "{{workflow.name}}-job"}, {name: action, value: "{{workflow.parameters.action}}"}]}
          - name: child
            templateRef: {name: maker, template: child}
            arguments: {parameters: [{name: action, value: "{{workflow.parameters.action}}"}]}
    - name: gated
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]
