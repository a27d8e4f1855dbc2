{{- /*
podsweep gives its claims back when its pod ends. But Helm takes its rights away first: in an uninstall, and in
a change to a dry run or to fewer namespaces. So this Job runs before those, with the config and the rights of before.
*/}}
{{- define "podsweep.claims" -}}
{{- if and (include "podsweep.writes" .) (eq .stop "enforce") .stateConfigMap }}true{{ end -}}
{{- end -}}

{{- $config := include "podsweep.config" . | fromYaml }}
{{- $hooks := list }}
{{- if and .Values.controller.enabled (include "podsweep.claims" $config) }}
{{- $hooks = append $hooks "pre-delete" }}
{{- else if and .Values.controller.enabled $config.stateConfigMap (not (include "podsweep.writes" $config)) }}
{{- $hooks = append $hooks "pre-rollback" }}
{{- end }}

{{- $before := dict }}
{{- if and .Release.IsUpgrade (lookup "apps/v1" "Deployment" (include "podsweep.namespace" .) (include "podsweep.fullname" .)) }}
{{- $before = lookup "v1" "ConfigMap" (include "podsweep.namespace" .) (include "podsweep.fullname" .) | dig "data" "config.yaml" "" | fromYaml }}
{{- end }}
{{- if include "podsweep.claims" $before }}
{{- $loses := not (and .Values.controller.enabled (include "podsweep.writes" $config)) }}
{{- if $config.namespaces }}
{{- range $before.namespaces | default (list "") }}{{ $loses = or $loses (not (has . $config.namespaces)) }}{{ end }}
{{- end }}
{{- range $config.excludeNamespaces }}{{ $loses = or $loses (not (has . ($before.excludeNamespaces | default list))) }}{{ end }}
{{- if $loses }}{{ $hooks = append $hooks "pre-upgrade" }}{{ end }}
{{- end }}

{{- /* Only a cluster lists kinds. So `helm template` leaves this Job out, which kubectl would run at once. */}}
{{- if and $hooks (.Capabilities.APIVersions.Has "v1/Pod") }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "podsweep.fullname" . | trunc 55 | trimSuffix "-" }}-unclaim
  namespace: {{ include "podsweep.namespace" . | quote }}
  labels: {{- include "podsweep.labels" (list . "unclaim") | nindent 4 }}
  annotations:
    helm.sh/hook: {{ join "," $hooks }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  template:
    metadata:
      {{- $unmeshed := .Values.test | default dict }}
      labels: {{- include "podsweep.labels" (list . "unclaim" (merge dict ($unmeshed.podLabels | default dict) .Values.podLabels)) | nindent 8 }}
      annotations: {{- $unmeshed.podAnnotations | default dict | toYaml | nindent 8 }}
    spec:
      {{- include "podsweep.command" (list . "unclaim" "--ignore-bad-config") | nindent 6 }}
{{- end }}
