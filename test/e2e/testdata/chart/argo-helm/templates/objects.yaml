{{- define "argo-workflows.namespace" }}{{ .Release.Namespace }}{{ end }}
{{- define "argo-workflows.controller.fullname" }}{{ .Release.Name }}{{ end }}
{{- define "argo-workflows.controllerServiceAccountName" }}controller{{ end }}
{{- range .Values.extraObjects }}
---
{{ tpl (toYaml .) $ }}
{{- end }}
