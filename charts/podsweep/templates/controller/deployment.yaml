{{- if .Values.controller.enabled }}
{{- if and (gt (int .Values.replicas) 1) (not .Values.leaderElection.enabled) }}
{{- fail "with more than one replica and leaderElection.enabled=false, each would act on every pod: turn it on, or set replicas=1" }}
{{- end }}
{{- $selector := include "podsweep.selectorLabels" (list . "controller") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podsweep.metadata" (list . "controller" "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: 3
  {{- if not .Values.leaderElection.enabled }}
  # With no Lease, a surge pod would act beside the old one.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "podsweep.labels" (list . "controller" .Values.podLabels) | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "podsweep.config" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "podsweep.podSpec" . | nindent 6 }}
      containers:
        - name: podsweep
          {{- include "podsweep.container" . | nindent 10 }}
          args: {{- concat (list "run" "--config=/etc/podsweep/config.yaml") .Values.extraArgs | toYaml | nindent 12 }}
          env:
            # Near the limit, Go collects garbage rather than be killed. A megabyte for each mebibyte leaves 4.6% for what Go does not count.
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
            - name: GOMEMLIMIT
              value: $(MEMORY_LIMIT_MIB)000000
            - name: PODSWEEP_REVISION
              value: {{ include "podsweep.revision" . }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- include "podsweep.probes" . | nindent 10 }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/podsweep, readOnly: true}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- include "podsweep.apart" $selector | nindent 8 }}
        {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
