# Every key of version 1. Users keep such files, so this one must always load.
version: 1
kubeconfig: /etc/podsweep/kubeconfig
context: production
namespaces: [data, ml]
excludeNamespaces:
  - ml
selector: team=data
dryRun: false
stop: observe
gc: off
kubeletStop: false
waitContainerTimeout: 2h
retainSucceeded: 1h
retainFailed: 72h
forceDeleteLostAfter: 10m
argoNamespace: workflows
argoConfigMap: settings
instanceID: blue
gcDeleteDelay: 30s
gcGracePeriod: 20s
execTimeout: 5s
execProtocol: websocket
workers: 8
qps: 200
burst: 400
leaderElect: true
leaderElectNamespace: podsweep
leaderElectName: blue
listen: 127.0.0.1:9000
logLevel: debug
logFormat: json
recipes:
  - container: vault-agent
    command: [/bin/sh, -c, "kill -%d 1"]
