{{- if or .Values.controller.enabled (include "podsweep.webhook.enabled" .) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "podsweep.metadata" (list . "controller" "") | nindent 2 }}
data:
  config.yaml: | {{- include "podsweep.config" . | nindent 4 }}
{{- end }}
