# A step that uploads its log through a mesh proxy. On TERM, a log shipper takes a second and then fetches that log through the same proxy.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: shipper-
spec:
  entrypoint: main
  archiveLogs: true
  templates:
    - name: main
      metadata:
        annotations:
          podsweep/native: shipper
          podsweep.test/inject: |
            - name: shipper
              image: podsweep.test/busybox:1
              command:
                - sh
                - -c
                - |
                  trap 'sleep 1; wget -qO- http://127.0.0.1:9000/{{workflow.namespace}}/{{workflow.name}}/{{workflow.name}}/main.log | grep -o "^working" && echo flushed; exit' TERM
                  while :; do sleep 0.3; done
              lifecycle: {preStop: {exec: {command: [sh, -c, "echo preStop > /proc/1/fd/1"]}}}
            - name: istio-proxy
              image: podsweep.test/busybox:1
              command: [/sidecar, -forward, "127.0.0.1:9000=10.96.0.1:9000"]
          workflows.argoproj.io/kill-cmd-istio-proxy: '["sh", "-c", "kill -%d 1"]'
      container:
        image: podsweep.test/busybox:1
        command: [echo, working]
