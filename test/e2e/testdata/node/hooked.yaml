# While the preStop hook runs, the kubelet sends TERM to neither container. Both exit 0 when they get it.
apiVersion: v1
kind: Pod
metadata:
  name: hooked
  labels:
    workflows.argoproj.io/workflow: example
  finalizers: [podsweep.test/keep-status]
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 300
  automountServiceAccountToken: false
  initContainers:
    - name: proxy
      image: podsweep.test/sidecar:1
      restartPolicy: Always
  containers:
    - name: main
      image: podsweep.test/busybox:1
      command: [/sidecar]
      lifecycle:
        preStop:
          exec:
            command: [sleep, "300"]
