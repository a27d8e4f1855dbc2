# Runs template.yaml, and has no podGC of its own.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: from-template-
spec:
  workflowTemplateRef: {name: collected}
  arguments:
    parameters:
      - {name: delay, value: 1s}
