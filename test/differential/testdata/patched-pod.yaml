# One step, which Argo runs again if its pod is deleted.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: patched-pod-}
spec:
  entrypoint: step
  templates:
    - name: step
      retryStrategy: {limit: 3, retryPolicy: Always}
      container: {image: busybox, command: [echo, worked]}
