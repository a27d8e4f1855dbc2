{{- if include "podsweep.webhook.enabled" . }}
{{- $selector := include "podsweep.selectorLabels" (list . "webhook") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podsweep.metadata" (list . "webhook" "-webhook") | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  revisionHistoryLimit: 3
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "podsweep.labels" (list . "webhook") | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "podsweep.config" . | sha256sum)) .Values.webhook.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "podsweep.placement" . | nindent 6 }}
      affinity: {{- include "podsweep.apart" $selector | nindent 8 }}
      containers:
        - name: webhook
          {{- include "podsweep.container" . | nindent 10 }}
          args:
            - webhook
            - --config=/etc/podsweep/config.yaml
            - --mode={{ .Values.webhook.mode | required "webhook.mode is missing: upgrade with --reset-then-reuse-values, not --reuse-values" }}
            - --tls-cert-file=/etc/podsweep-tls/tls.crt
            - --tls-key-file=/etc/podsweep-tls/tls.key
          ports:
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 9477}
          {{- include "podsweep.probesOnly" . | trim | nindent 10 }}
          resources: {{- toYaml .Values.webhook.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/podsweep, readOnly: true}
            - {name: tls, mountPath: /etc/podsweep-tls, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ include "podsweep.fullname" . | quote }}
        - name: tls
          secret:
            secretName: {{ include "podsweep.webhook.secret" . | quote }}
            # With the keys named, a new pod waits until they are there.
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "podsweep.webhook.service" . | quote }}
  namespace: {{ include "podsweep.namespace" . | quote }}
  labels: {{- include "podsweep.labels" (list . "webhook") | nindent 4 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 9477, targetPort: metrics}
{{- end }}
