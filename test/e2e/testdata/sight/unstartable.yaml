# A step whose image is absent, with one retry and an exit handler.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: unstartable-
spec:
  entrypoint: main
  onExit: handler
  templates:
    - name: main
      retryStrategy: {limit: "1"}
      container: {image: "127.0.0.1:1/absent:1", command: ["true"]}
    - name: handler
      container: {image: podsweep.test/busybox:1, command: ["true"]}
