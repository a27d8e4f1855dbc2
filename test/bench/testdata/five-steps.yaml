# Five short steps in a row. An injector goes by the annotations in podMetadata.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: five-steps-
spec:
  entrypoint: main
  podMetadata: {}
  templates:
    - name: main
      steps:
        - - {name: a, template: work}
        - - {name: b, template: work}
        - - {name: c, template: work}
        - - {name: d, template: work}
        - - {name: e, template: work}
    - name: work
      container:
        image: podsweep.test/busybox:1
        command: [echo, worked]
