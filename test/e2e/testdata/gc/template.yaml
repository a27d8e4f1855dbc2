# A step that fails, under a podGC rule whose delay is a parameter.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: collected
spec:
  entrypoint: main
  podGC:
    strategy: OnWorkflowCompletion
    deleteDelayDuration: "{{workflow.parameters.delay}}"
  templates:
    - name: main
      container: {image: podsweep.test/busybox:1, command: ["false"]}
