{{- if and .Values.controller.enabled .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "podsweep.serviceAccountName" . | quote }}
  namespace: {{ include "podsweep.namespace" . | quote }}
  labels: {{- include "podsweep.labels" (list . "controller") | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
