# The uploader reads an output that is larger than its memory. Argo waits for the result only if the pod outlives that, hence the sidecar.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: oom-upload
spec:
  entrypoint: main
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: '{name: proxy, image: "podsweep.test/busybox:1", command: [/sidecar, -ignore-term]}'
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, busybox head -c 100000000 /dev/zero > /tmp/large]
      outputs:
        parameters:
          - name: large
            valueFrom: {path: /tmp/large}
