{{/* Not empty if the webhook is on. `helm upgrade --reuse-values` from a chart without it has no such values at all. */}}
{{- define "podsweep.webhook.enabled" -}}
{{- if (.Values.webhook).enabled }}true{{ end -}}
{{- end -}}

{{- define "podsweep.webhook.service" -}}
{{- include "podsweep.fullname" . | trunc 55 | trimSuffix "-" }}-webhook
{{- end -}}

{{/* cert-manager gets a Secret of its own, so that it and the Job never write to the same. */}}
{{- define "podsweep.webhook.secret" -}}
{{- include "podsweep.fullname" . }}-webhook{{ if .Values.webhook.certManager }}-issued{{ end -}}
{{- end -}}

{{/* The API server calls configurations in the order of their names, and this one is to come after the injectors. */}}
{{- define "podsweep.webhook.configuration" -}}
zzzz-{{ include "podsweep.clusterName" . -}}
{{- end -}}
