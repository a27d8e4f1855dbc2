{{- /* The webhook's own Service has its metrics. */}}
{{- range $component, $suffix := omit (include "podsweep.workloads" . | fromYaml) "webhook" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "podsweep.metadata" (list $ $component $suffix) | nindent 2 }}
spec:
  clusterIP: None
  # A replica that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector: {{- include "podsweep.selectorLabels" (list $ $component) | nindent 4 }}
  ports:
    - {name: metrics, port: 9477, targetPort: metrics}
{{- end }}
