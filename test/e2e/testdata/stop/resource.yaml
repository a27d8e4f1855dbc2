# A resource step that is retried if it fails, and an injected sidecar that ignores TERM and ends when /tmp/go appears.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: resource-
spec:
  entrypoint: main
  podSpecPatch: "terminationGracePeriodSeconds: 1"
  templates:
    - name: main
      retryStrategy: {limit: 2}
      metadata:
        annotations:
          podsweep.test/inject: '{name: proxy, image: "podsweep.test/busybox:1", command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.3; done"]}'
      resource:
        action: create
        manifest: |
          apiVersion: v1
          kind: ConfigMap
          metadata:
            generateName: applied-
            labels: {applied-by: "{{workflow.name}}"}
