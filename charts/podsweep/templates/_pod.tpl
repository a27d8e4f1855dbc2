{{/* What the controller's pods and the test's pod share, so that the test sees what the controller sees. */}}
{{- define "podsweep.podSpec" -}}
serviceAccountName: {{ include "podsweep.serviceAccountName" . | quote }}
automountServiceAccountToken: true
{{ include "podsweep.placement" . }}
volumes:
  - name: config
    configMap:
      name: {{ include "podsweep.fullname" . | quote }}
{{- end -}}

{{/* The spec of a pod that runs one command on the controller's config. Takes (list root command flags...). */}}
{{- define "podsweep.command" -}}
{{- $args := append (rest .) "--config=/etc/podsweep/config.yaml" -}}
{{- with first . -}}
{{ include "podsweep.podSpec" . }}
restartPolicy: Never
containers:
  - name: {{ first $args }}
    {{- include "podsweep.container" . | nindent 4 }}
    args: {{ toJson $args }}
    {{- with .Values.extraEnv }}
    env: {{- toYaml . | nindent 6 }}
    {{- end }}
    resources: {{- toYaml .Values.resources | nindent 6 }}
    volumeMounts:
      - {name: config, mountPath: /etc/podsweep, readOnly: true}
{{- end -}}
{{- end -}}

{{- define "podsweep.placement" -}}
enableServiceLinks: false
{{- with pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- end -}}

{{/* Takes the selector of replicas that prefer different nodes. */}}
{{- define "podsweep.apart" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- . | nindent 12 }}
{{- end -}}

{{- define "podsweep.container" -}}
image: {{ include "podsweep.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}

{{- define "podsweep.probes" -}}
ports:
  - {name: metrics, containerPort: 9477}
{{- include "podsweep.probesOnly" . }}
{{- end -}}

{{- define "podsweep.probesOnly" }}
{{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
{{ $probe }}: {{- merge (dict "httpGet" (dict "path" $path "port" "metrics")) (get $.Values $probe | default dict) | toYaml | nindent 2 }}
{{- end }}
{{- end -}}
