# An artifact and a log go to the object store. The pod that deletes the artifact afterwards gets an injected sidecar.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: artifact-gc-
spec:
  entrypoint: main
  archiveLogs: true
  artifactGC:
    podMetadata:
      annotations:
        podsweep.test/inject: |
          name: proxy
          image: podsweep.test/busybox:1
          command: [/sidecar]
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, echo working; printf 42 > /tmp/answer]
      outputs:
        artifacts:
          - name: answer
            path: /tmp/answer
            archive: {none: {}}
            s3: {key: answer.txt}
            artifactGC: {strategy: OnWorkflowCompletion}
