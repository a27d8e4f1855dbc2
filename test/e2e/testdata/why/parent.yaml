# It holds a mutex while it waits for a child workflow that needs the same one.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: parent
spec:
  entrypoint: main
  synchronization: {mutexes: [{name: shared}]}
  templates:
    - name: main
      resource:
        action: create
        setOwnerReference: true
        successCondition: status.phase == Succeeded
        manifest: |
          apiVersion: argoproj.io/v1alpha1
          kind: Workflow
          metadata: {name: small}
          spec:
            entrypoint: main
            synchronization: {mutexes: [{name: shared}]}
            templates: [{name: main, container: {image: podsweep.test/busybox:1, command: ["true"]}}]
