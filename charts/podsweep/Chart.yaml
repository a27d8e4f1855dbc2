apiVersion: v2
name: podsweep
description: Stops the containers that finished Argo Workflows steps leave running, and removes finished pods
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [argo, argo-workflows, cleanup, sidecar]
annotations:
  artifacthub.io/license: Apache-2.0
