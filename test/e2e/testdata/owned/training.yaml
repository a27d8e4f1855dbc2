# It waits for a Trainer.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: training
spec:
  entrypoint: train
  templates:
    - name: train
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.state == Done
        manifest: |
          apiVersion: podsweep.test/v1
          kind: Trainer
          metadata: {name: model}
