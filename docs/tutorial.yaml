# A step that ends at once, beside a sidecar that ignores TERM.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: tutorial
spec:
  entrypoint: main
  templates:
    - name: main
      container:
        image: busybox:1
        command: [echo, done]
      # This adds the sidecar from outside the template, as a service mesh would.
      podSpecPatch: |
        terminationGracePeriodSeconds: 5
        containers:
          - name: stubborn
            image: busybox:1
            command: [sh, -c, "trap '' TERM; sleep 3600"]
