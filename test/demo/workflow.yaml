# A step that ends at once, beside an injected sidecar that runs until it is told to stop.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: demo-
spec:
  entrypoint: main
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: |
            name: mesh-proxy
            image: podsweep.test/busybox:1
            command: [/sidecar]
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, printf 42 > /tmp/answer]
      outputs:
        parameters:
          - name: answer
            valueFrom: {path: /tmp/answer}
