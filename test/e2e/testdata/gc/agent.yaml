# One pod step, and one HTTP step to the test cluster's object store, for which Argo starts an agent pod. It has no podGC of its own.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: with-http-
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: work, template: work}
          - {name: ask, template: ask}
    - name: work
      container: {image: podsweep.test/busybox:1, command: ["true"]}
    - name: ask
      http:
        url: http://10.96.0.1:9000/no-bucket/no-key
        successCondition: response.statusCode > 0
