# Pods that come back under the same names as soon as they are gone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
spec:
  replicas: 12
  serviceName: web
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      automountServiceAccountToken: false
      # Setting up a network is most of what a pod costs.
      hostNetwork: true
      terminationGracePeriodSeconds: 5
      containers:
        - name: main
          image: podsweep.test/sidecar:1
