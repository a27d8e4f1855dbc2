# A step that waits for the Cloud SQL proxy to be up. Every address that the proxy would call is a closed port on loopback.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: cloud-sql-
spec:
  entrypoint: main
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: |
            name: proxy
            image: podsweep.test/cloud-sql-connectors/cloud-sql-proxy:2
            env: [{name: GCE_METADATA_HOST, value: "127.0.0.1:1"}]
            args:
              - --token=none
              - --sqladmin-api-endpoint=http://127.0.0.1:1
              - --sqldata-api-endpoint=127.0.0.1:1
              - --enable-builtin-metrics=false
              - --lazy-refresh
              - --health-check
              - --port=5432
              - project:region:instance
      container:
        image: podsweep.test/busybox:1
        command: [sh, -c, "until wget -qO- http://127.0.0.1:9090/startup; do sleep 0.2; done; printf 42 > /tmp/answer"]
      outputs:
        parameters:
          - name: answer
            valueFrom: {path: /tmp/answer}
