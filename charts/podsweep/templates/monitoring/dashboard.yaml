{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podsweep.metadata" (list . "monitoring" "-dashboard" .Values.dashboard.labels) | nindent 2 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  podsweep.json: | {{- .Files.Get "dashboards/podsweep.json" | trim | nindent 4 }}
{{- end }}
