# One step that works until its main container gets TERM, and an injected sidecar that logs its own.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: healthy-
spec:
  entrypoint: main
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: "{name: proxy, image: podsweep.test/busybox:1, command: [/sidecar]}"
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar]
