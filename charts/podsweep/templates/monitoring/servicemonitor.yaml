{{- if .Values.serviceMonitor.enabled }}
{{- range $component, $suffix := include "podsweep.workloads" . | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "podsweep.metadata" (list $ $component $suffix $.Values.serviceMonitor.additionalLabels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "podsweep.selectorLabels" (list $ $component) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $.Values.serviceMonitor.interval }}
{{- end }}
{{- end }}
