# A pod that the node agent covers by default. It has no shell, and its PID 1 ignores TERM.
apiVersion: v1
kind: Pod
metadata:
  name: deaf
  labels:
    workflows.argoproj.io/workflow: example
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 300
  automountServiceAccountToken: false
  containers:
    - name: main
      image: podsweep.test/sidecar:1
      args: [-ignore-term]
