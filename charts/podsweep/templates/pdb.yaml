{{- if .Values.pdb.enabled }}
{{- range $component, $suffix := omit (include "podsweep.workloads" . | fromYaml) "node" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "podsweep.metadata" (list $ $component $suffix) | nindent 2 }}
spec:
  maxUnavailable: {{ $.Values.pdb.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "podsweep.selectorLabels" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
