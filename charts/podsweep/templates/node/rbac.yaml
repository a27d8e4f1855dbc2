{{- define "podsweep.rules.node" }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
{{- if include "podsweep.writes" . }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- end }}
{{- end }}

{{- if .Values.nodeAgent.enabled }}
{{- $config := include "podsweep.config" . | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podsweep.metadata" (list . "node" "-node") | nindent 2 }}
automountServiceAccountToken: false
{{- include "podsweep.grant" (dict "root" . "component" "node" "suffix" ":node-agent"
  "namespaces" (.Values.nodeAgent.namespaces | default $config.namespaces) "rules" (include "podsweep.rules.node" $config)
  "accounts" (list (print (include "podsweep.fullname" .) "-node")) "accountNamespace" (include "podsweep.namespace" .)) }}
{{- end }}
