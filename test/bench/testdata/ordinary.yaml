# Four steps that finish by themselves.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: ordinary-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - name: work
            template: work
            withSequence: {count: "4"}
    - name: work
      container:
        image: podsweep.test/busybox:1
        command: [sleep, "2"]
