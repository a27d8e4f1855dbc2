{{- if .Values.networkPolicy.enabled }}
{{- range $component, $suffix := include "podsweep.workloads" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "podsweep.metadata" (list $ $component $suffix) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "podsweep.selectorLabels" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: metrics}
      {{- with $.Values.networkPolicy.ingressFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- if eq $component "webhook" }}
    - ports:
        - {protocol: TCP, port: https}
      {{- with $.Values.webhook.ingressFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- else }}
  egress: {{- toYaml $.Values.networkPolicy.egress | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
