{{- if .Values.plugin.enabled }}
{{- if not .Values.plugin.namespaces }}
{{- fail "plugin.enabled needs plugin.namespaces: name each namespace whose workflows may use the plugin" }}
{{- end }}
{{- $args := list "plugin" "--listen" "127.0.0.1:4355" }}
{{- if .Values.plugin.allowDelete }}{{ $args = append $args "--allow-delete" }}{{ end }}
{{- $config := include "podsweep.config" . | fromYaml }}
{{- if eq (toString $config.kubeletStop) "false" }}{{ $args = append $args "--kubelet-stop=false" }}{{ end }}
{{- /* It goes by the settings of this release's controller, or else of one that it finds. */}}
{{- if and .Values.controller.enabled $config.stateConfigMap }}
{{- $args = append $args (printf "--install=%s/%s" (include "podsweep.namespace" .) $config.stateConfigMap) }}
{{- else }}
{{- $args = append $args (print "--argo-namespace=" $config.argoNamespace) }}
{{- end }}
{{- range .Values.plugin.namespaces }}
{{- /* Argo adds the plugins of its own namespace to those of the workflow's, and two of one name make the agent pod invalid. */}}
{{- if or (eq . $config.argoNamespace) (not (has $config.argoNamespace $.Values.plugin.namespaces)) }}
---
# Argo derives the plugin's name, and its account's, from this one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podsweep-executor-plugin
  namespace: {{ quote . }}
  labels: {{- include "podsweep.labels" (list $ "plugin" (dict "workflows.argoproj.io/configmap-type" "ExecutorPlugin")) | nindent 4 }}
data:
  sidecar.automountServiceAccountToken: "true"
  sidecar.container: |
    name: podsweep-executor-plugin
    image: {{ include "podsweep.image" $ | quote }}
    imagePullPolicy: {{ $.Values.image.pullPolicy }}
    command: [/podsweep]
    args: {{- concat $args $.Values.plugin.extraArgs | toYaml | nindent 6 }}
    ports:
      - containerPort: 4355
    resources: {{- toYaml $.Values.plugin.resources | nindent 6 }}
    # It inherits the agent pod's user, who alone can read the token that Argo calls it with.
    securityContext: {{- omit $.Values.securityContext "runAsUser" "runAsGroup" | toYaml | nindent 6 }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podsweep-executor-plugin
  namespace: {{ quote . }}
  labels: {{- include "podsweep.labels" (list $ "plugin") | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
