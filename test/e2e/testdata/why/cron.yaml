# It makes one run at a time, which needs the mutex gpu.
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: often
spec:
  schedules: ["@every 2s"]
  concurrencyPolicy: Forbid
  workflowSpec:
    entrypoint: main
    synchronization: {mutexes: [{name: gpu}]}
    templates:
      - name: main
        container: {image: podsweep.test/busybox:1, command: ["true"]}
