{{- if .Values.nodeAgent.enabled }}
{{- $agent := .Values.nodeAgent }}
{{- $config := include "podsweep.config" . | fromYaml }}
{{- $args := list "node" "--node-name=$(NODE_NAME)" (print "--runtime-endpoint=unix:///run/runtime/" (base $agent.runtimeSocket))
  (print "--log-level=" $config.logLevel) (print "--log-format=" $config.logFormat) }}
{{- range $agent.namespaces | default $config.namespaces }}{{ $args = append $args (print "--namespace=" .) }}{{ end }}
{{- if not $agent.namespaces }}{{ range $config.excludeNamespaces }}{{ $args = append $args (print "--exclude-namespace=" .) }}{{ end }}{{ end }}
{{- with $agent.selector }}{{ $args = append $args (print "--selector=" .) }}{{ end }}
{{- if not (include "podsweep.writes" $config) }}{{ $args = append $args "--dry-run" }}{{ end }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "podsweep.metadata" (list . "node" "-node") | nindent 2 }}
spec:
  revisionHistoryLimit: 3
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {{- include "podsweep.selectorLabels" (list . "node") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "podsweep.labels" (list . "node") | nindent 8 }}
    spec:
      serviceAccountName: {{ include "podsweep.fullname" . }}-node
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- merge (pick $agent "nodeSelector" "tolerations" "priorityClassName") (pick .Values "imagePullSecrets") | toYaml | nindent 6 }}
      securityContext: {{- toYaml $agent.podSecurityContext | nindent 8 }}
      containers:
        - name: podsweep
          {{- include "podsweep.container" . | nindent 10 }}
          args: {{- concat $args $agent.extraArgs | toYaml | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          {{- include "podsweep.probes" . | nindent 10 }}
          resources: {{- toYaml $agent.resources | nindent 12 }}
          volumeMounts:
            # The directory holds other containers' mounts, which a private copy would keep alive.
            - {name: runtime, mountPath: /run/runtime, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        # A runtime that restarts makes a new socket, which a mount of the old one would never show.
        - name: runtime
          hostPath:
            path: {{ dir $agent.runtimeSocket | quote }}
            type: Directory
{{- end }}
