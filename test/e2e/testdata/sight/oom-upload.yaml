# Once /tmp/go appears, the uploader reads an output that is larger than its memory.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: oom-upload
spec:
  entrypoint: main
  templates:
    - name: main
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done; busybox head -c 100000000 /dev/zero > /tmp/large"]
      outputs:
        parameters:
          - name: large
            valueFrom: {path: /tmp/large}
