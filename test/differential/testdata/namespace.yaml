# What Argo's workflows expect to find in their namespace.
apiVersion: v1
kind: Secret
metadata: {name: my-minio-cred}
stringData: {accesskey: any, secretkey: any}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: resource-steps}
rules:
  - apiGroups: ["", batch, argoproj.io]
    resources: [pods, pods/log, configmaps, secrets, jobs, workflows]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: resource-steps}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: resource-steps}
subjects: [{kind: ServiceAccount, name: default}]
