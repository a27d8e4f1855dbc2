# One step that ends at once, and an injected sidecar that logs every TERM and has an hour in which to ignore them.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: probe-
spec:
  entrypoint: main
  podSpecPatch: '{"terminationGracePeriodSeconds": 3600}'
  templates:
    - name: main
      metadata:
        annotations:
          # podsweep starts after main has ended, and would otherwise leave the first grace period to Argo.
          workflows.argoproj.io/kill-cmd-proxy: claimed by podsweep
          podsweep.test/inject: "{name: proxy, image: podsweep.test/busybox:1, command: [/sidecar, -ignore-term]}"
      container:
        image: podsweep.test/busybox:1
        command: ["true"]
