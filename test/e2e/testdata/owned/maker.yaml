# Its steps wait for a Job or a child workflow, which runs until /tmp/go appears.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: maker
spec:
  entrypoint: job
  templates:
    - name: job
      inputs:
        parameters: [{name: job}, {name: action, value: create}, {name: field, value: name}]
      resource:
        action: "{{inputs.parameters.action}}"
        setOwnerReference: true
        successCondition: status.succeeded > 0
        failureCondition: status.failed > 0
        manifest: |
          apiVersion: batch/v1
          kind: Job
          metadata:
            {{inputs.parameters.field}}: {{inputs.parameters.job}}
          spec:
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: main
                    image: podsweep.test/busybox:1
                    command: [sh, -c, "trap 'exit 143' TERM; until [ -e /tmp/go ]; do sleep 0.3; done"]
    - name: child
      inputs:
        parameters: [{name: action, value: create}]
      resource:
        action: "{{inputs.parameters.action}}"
        setOwnerReference: true
        successCondition: status.phase == Succeeded
        manifest: |
          apiVersion: argoproj.io/v1alpha1
          kind: Workflow
          metadata: {name: "{{workflow.name}}-child"}
          spec:
            workflowTemplateRef: {name: maker}
            entrypoint: gated
    - name: gated
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "trap 'exit 143' TERM; until [ -e /tmp/go ]; do sleep 0.3; done"]
