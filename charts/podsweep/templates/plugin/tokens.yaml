{{/* Argo mounts tokens into its agent pod from Secrets of these names. One that someone else made is left to them. */}}
{{- if .Values.plugin.enabled }}
{{- range $namespace := .Values.plugin.namespaces }}
{{- $others := ternary $.Values.plugin.workflowServiceAccounts list $.Values.plugin.createWorkflowTokens }}
{{- range $account := prepend $others "podsweep-executor-plugin" | uniq }}
{{- $name := print $account ".service-account-token" }}
{{- $existing := lookup "v1" "Secret" $namespace $name }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $existing) (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $existing) }}
{{- if or (not $existing) (deepEqual $owner (list $.Release.Namespace $.Release.Name)) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "podsweep.labels" (list $ "plugin") | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ quote $account }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
