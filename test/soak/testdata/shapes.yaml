# Every shape that the soak runs. The entrypoint chooses one.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: soak-
spec:
  entrypoint: plain
  archiveLogs: true
  podSpecPatch: "terminationGracePeriodSeconds: 2"
  arguments:
    parameters:
      - {name: script, value: "true"}
  templates:
    # A step that has these outputs logs its pod's name, and saves it as a parameter and as an artifact.
    # Its span is the second in which it began, the one in which it ended, and its pod's UID.
    - name: plain
      container: &work
        image: podsweep.test/busybox:1
        command: &script
          - sh
          - -c
          - |
            began=$(date +%s)
            echo {{pod.name}} | tee /tmp/name
            trap 'echo $began $(date +%s) $POD_UID > /tmp/span' EXIT
            eval "$SCRIPT"
        env:
          - {name: SCRIPT, value: "{{workflow.parameters.script}}"}
          - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
      outputs: &outputs
        parameters:
          - {name: name, valueFrom: {path: /tmp/name}}
          - {name: span, valueFrom: {path: /tmp/span}}
        artifacts:
          - {name: name, path: /tmp/name, archive: {none: {}}}
    - name: failing
      container: {image: "podsweep.test/busybox:1", command: *script, env: [{name: SCRIPT, value: exit 3}]}
      outputs: *outputs
    - name: declared
      container: *work
      outputs: *outputs
      sidecars:
        - {name: sidecar, image: "podsweep.test/busybox:1", command: [/sidecar]}
    - name: injected
      container: *work
      outputs: *outputs
      metadata: &injected
        annotations:
          podsweep.test/inject: '{name: proxy, image: "podsweep.test/busybox:1", command: [/sidecar]}'
    - name: deaf
      container: *work
      outputs: *outputs
      metadata:
        annotations:
          podsweep.test/inject: '{name: proxy, image: "podsweep.test/busybox:1", command: [/sidecar, -ignore-term]}'
    - name: shell-less
      container: *work
      outputs: *outputs
      metadata:
        annotations:
          podsweep.test/inject: '{name: proxy, image: "podsweep.test/sidecar:1"}'
    - name: second-try
      retryStrategy: {limit: 1}
      container: {image: "podsweep.test/busybox:1", command: *script, env: [{name: SCRIPT, value: "test {{retries}} = 1"}]}
      outputs: *outputs
      metadata: *injected

    - name: steps
      steps:
        - - {name: first, template: injected}
        - - {name: second, template: plain, when: "'{{steps.first.outputs.parameters.name}}' != ''"}
    # Its skipped steps make so many nodes that podsweep reads only those of the pods.
    - name: large
      steps:
        - - {name: skipped, template: plain, when: "false", withSequence: {count: "300"}}
        - - {name: first, template: injected}
        - - {name: second, template: plain}
    - name: dag
      dag:
        tasks:
          - {name: first, template: injected}
          - {name: second, template: failing}
          - {name: never, template: plain, depends: first && second}

    - name: container-set
      metadata: *injected
      containerSet:
        containers:
          - {name: first, image: "podsweep.test/busybox:1", command: [sleep, "1"]}
          - {name: second, image: "podsweep.test/busybox:1", command: [sleep, "2"], dependencies: [first]}
    - name: failing-set
      containerSet:
        containers:
          - {name: endless, image: "podsweep.test/busybox:1", command: [sleep, "86400"]}
          - {name: failing, image: "podsweep.test/busybox:1", command: [sh, -c, exit 3]}

    - name: daemon
      steps:
        - - {name: server, template: server}
        - - {name: client, template: plain}
    - name: server
      daemon: true
      container: {image: "podsweep.test/busybox:1", command: [sh, -c, "echo {{pod.name}}; exec /sidecar"]}
    - name: deaf-daemon
      steps:
        - - {name: server, template: deaf-server}
        - - {name: client, template: plain}
    - name: deaf-server
      daemon: true
      container: {image: "podsweep.test/busybox:1", command: [sh, -c, "echo {{pod.name}}; exec /sidecar -ignore-term"]}
