# A custom resource, as an operator for training or for Spark would have.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: trainers.podsweep.test
spec:
  group: podsweep.test
  scope: Namespaced
  names: {kind: Trainer, plural: trainers}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
