# No step can start, each for its own cause.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: cannot-start
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: absent-image, template: absent-image}
          - {name: invalid-image, template: invalid-image}
          - {name: secret-variable, template: secret-variable}
          - {name: secret-volume, template: secret-volume}
          - {name: missing-claim, template: missing-claim}
    - name: absent-image
      container: {image: "127.0.0.1:1/absent:1", command: ["true"]}
    - name: invalid-image
      container: {image: "Not An Image", command: ["true"]}
    - name: secret-variable
      container:
        image: podsweep.test/busybox:1
        command: ["true"]
        env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: no-variable, key: token}}}]
    - name: secret-volume
      volumes: [{name: data, secret: {secretName: no-volume}}]
      container: &mounting
        image: podsweep.test/busybox:1
        command: ["true"]
        volumeMounts: [{name: data, mountPath: /data}]
    - name: missing-claim
      volumes: [{name: data, persistentVolumeClaim: {claimName: no-claim}}]
      container: *mounting
