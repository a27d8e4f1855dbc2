# Its artifact is to be deleted with it.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: artifact-
spec:
  entrypoint: main
  artifactGC: {strategy: OnWorkflowDeletion}
  templates:
    - name: main
      container: {image: podsweep.test/busybox:1, command: [sh, -c, echo 42 > /tmp/answer]}
      outputs:
        artifacts: [{name: answer, path: /tmp/answer, s3: {key: answer.tgz}}]
