# Up to three pods at once: one that succeeds, one that podGC's selector leaves out, and one that fails.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: strategies-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: unselected, value: "true"}
      - {name: fail, value: "true"}
  podGC:
    strategy: OnPodCompletion
    deleteDelayDuration: 1s
    labelSelector:
      matchLabels: {collect: "true"}
  templates:
    - name: main
      steps:
        - - {name: succeed, template: succeed}
          - {name: unselected, template: unselected, when: "{{workflow.parameters.unselected}}"}
          - {name: fail, template: fail, when: "{{workflow.parameters.fail}}"}
    - name: succeed
      metadata: {labels: {collect: "true"}}
      container: {image: podsweep.test/busybox:1, command: ["true"]}
    - name: unselected
      container: {image: podsweep.test/busybox:1, command: ["true"]}
    - name: fail
      metadata: {labels: {collect: "true"}}
      container: {image: podsweep.test/busybox:1, command: ["false"]}
