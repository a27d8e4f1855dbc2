# One step, whose log the test holds up on its way to the object store. The test gives each run a bucket of its own.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: lagging-status-}
spec:
  entrypoint: step
  templates:
    - name: step
      container: {image: busybox, command: [echo, worked]}
      archiveLocation:
        archiveLogs: true
        s3:
          endpoint: minio:9000
          insecure: true
          region: test
          bucket: logs
          key: step
          accessKeySecret: {name: my-minio-cred, key: accesskey}
          secretKeySecret: {name: my-minio-cred, key: secretkey}
