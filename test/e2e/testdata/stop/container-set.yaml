# One member of a container set fails while another would run for good.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: container-set-
spec:
  entrypoint: main
  templates:
    - name: main
      containerSet:
        containers:
          - {name: endless, image: "podsweep.test/busybox:1", command: [/sidecar]}
          - {name: failing, image: "podsweep.test/busybox:1", command: [sh, -c, sleep 2; exit 3]}
