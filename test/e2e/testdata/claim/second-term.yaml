# Six steps that count their signals. Each cleans up for 3 s after TERM, and gives up on a second one.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: cancel-
spec:
  entrypoint: all
  templates:
    - name: all
      steps:
        - - {name: shard, template: shard, withSequence: {count: "6"}}
    - name: shard
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar, -clean-up, 3s]
