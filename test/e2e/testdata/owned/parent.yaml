# It waits for a Job and for a child, which waits for a Job in turn. It has left another Job running, and does not own a fourth.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: parent
spec:
  entrypoint: all
  volumeClaimTemplates:
    - {metadata: {name: scratch}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}
  templates:
    - name: all
      steps:
        - - {name: server, template: server}
          - {name: job, template: job}
          - {name: child, template: child}
          - {name: stray, template: stray}
    - name: server
      resource:
        action: create
        setOwnerReference: true
        manifest: |
          apiVersion: batch/v1
          kind: Job
          metadata: {name: server}
          spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: podsweep.test/sidecar:1}]}}}
    - name: job
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.succeeded > 0
        manifest: |
          apiVersion: batch/v1
          kind: Job
          metadata: {name: cruncher}
          spec:
            template:
              spec:
                restartPolicy: Never
                containers: [{name: main, image: podsweep.test/sidecar:1, resources: {requests: {cpu: 20m, memory: 128Mi}}}]
    - name: stray
      resource:
        action: create
        successCondition: status.succeeded > 0
        manifest: |
          apiVersion: batch/v1
          kind: Job
          metadata: {name: stray}
          spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: podsweep.test/sidecar:1}]}}}
    - name: child
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.phase == Succeeded
        manifest: |
          apiVersion: argoproj.io/v1alpha1
          kind: Workflow
          metadata: {name: child}
          spec:
            workflowTemplateRef: {name: maker}
            arguments: {parameters: [{name: job, value: grandchild}]}
