apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: daemons
spec:
  templates:
    - name: server
      daemon: true
      container:
        image: podsweep.test/busybox:1
        command: [/sidecar, -ignore-term]
