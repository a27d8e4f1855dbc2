# One step with an output, and an injected sidecar that runs until it gets TERM.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: meshed-
spec:
  entrypoint: main
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: |
            name: proxy
            image: podsweep.test/busybox:1
            command: [/sidecar, -forward, "127.0.0.1:9000=10.96.0.1:9000"]
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, echo working; printf 42 > /tmp/answer]
      outputs:
        parameters:
          - name: answer
            valueFrom: {path: /tmp/answer}
