# A step whose injected sidecar only the kubelet can stop, and whose pod is collected at once.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: deaf-sidecar-
spec:
  entrypoint: main
  podGC: {strategy: OnPodCompletion, deleteDelayDuration: 0s}
  podSpecPatch: "terminationGracePeriodSeconds: 1"
  templates:
    - name: main
      metadata:
        annotations:
          podsweep.test/inject: |
            name: proxy
            image: podsweep.test/busybox:1
            command: [/sidecar, -ignore-term]
      container:
        image: podsweep.test/busybox:1
        command: [echo, working]
