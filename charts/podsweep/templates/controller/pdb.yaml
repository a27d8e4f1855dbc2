{{- if and .Values.controller.enabled .Values.pdb.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "podsweep.metadata" (list . "controller" "") | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.pdb.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "podsweep.selectorLabels" (list . "controller") | nindent 6 }}
{{- end }}
