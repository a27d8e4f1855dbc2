# A step that does nothing, beside a proxy that exits on TERM.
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
          podsweep/native: proxy
          podsweep.test/inject: '{name: proxy, image: "podsweep.test/busybox:1", command: [/sidecar]}'
      container:
        image: podsweep.test/busybox:1
        command: ["true"]
