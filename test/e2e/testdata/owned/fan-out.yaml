# Three Jobs get their names from one generateName. An inline step makes a fourth. podGC leaves no step's pod to go by.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: fan-out
spec:
  entrypoint: all
  podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
  templates:
    - name: all
      steps:
        - - name: shard
            withSequence: {count: "3"}
            templateRef: {name: maker, template: job}
            arguments: {parameters: [{name: job, value: shard-}, {name: field, value: generateName}]}
          - name: inline
            inline:
              resource:
                action: create
                setOwnerReference: true
                successCondition: status.succeeded > 0
                manifest: |
                  {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "inline-{{=sprig.trunc(3, workflow.name)}}"},
                   "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "podsweep.test/sidecar:1"}]}}}}
