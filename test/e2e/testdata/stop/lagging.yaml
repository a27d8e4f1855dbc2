# A step that runs, and saves its log, while its pod says Pending: the kubelet writes
# no status until the sidecar's postStart hook has returned, which it does on /tmp/go.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: lagging-
spec:
  entrypoint: main
  archiveLogs: true
  podSpecPatch: "terminationGracePeriodSeconds: 2"
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: |
            name: proxy
            image: podsweep.test/busybox:1
            command: [/sidecar]
            lifecycle: {postStart: {exec: {command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.5; done"]}}}
      container: {image: "podsweep.test/busybox:1", command: [echo, worked]}
