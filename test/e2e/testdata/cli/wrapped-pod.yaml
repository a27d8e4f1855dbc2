# PID 1 is a wrapper that exits with its child. Both ignore TERM.
apiVersion: v1
kind: Pod
metadata:
  generateName: wrapped-
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 600
  containers:
    - name: main
      image: podsweep.test/busybox:1
      command: [sh, -c, "/sidecar -ignore-term; exit $?"]
