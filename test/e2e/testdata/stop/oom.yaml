# The kernel kills all of main, argoexec included, so no exit code file is left for wait.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: oom-
spec:
  entrypoint: main
  archiveLogs: true
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        # Memory in a tmpfs outlives each victim, so the kernel goes on until PID 1 is dead.
        command: [sh, -c, "echo working; sleep 1; echo 1000 > /proc/1/oom_score_adj; while :; do cat /dev/zero >> /ballast/file; done"]
        resources:
          requests: {memory: 1Mi}
          limits: {memory: 96Mi}
        volumeMounts: [{name: ballast, mountPath: /ballast}]
  volumes:
    - name: ballast
      emptyDir: {medium: Memory, sizeLimit: 1Gi}
