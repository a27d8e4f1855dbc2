# A pod with no shell, whose PID 1 ignores TERM.
apiVersion: v1
kind: Pod
metadata:
  generateName: deaf-
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 300
  containers:
    - name: main
      image: podsweep.test/sidecar:1
      args: [-ignore-term]
