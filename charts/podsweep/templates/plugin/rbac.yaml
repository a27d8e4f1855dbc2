{{- define "podsweep.rules.plugin" }}
- {apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch{{ if .allowDelete }}, delete{{ end }}]}
- {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
- {apiGroups: [""], resources: [events], verbs: [create, list, watch]}
{{- if .allowDelete }}
{{- /* For podsweep/keep on the Role's own Namespace. */}}
- {apiGroups: [""], resources: [namespaces], verbs: [get, watch]}
{{- end }}
{{- end }}

{{- define "podsweep.rules.agent" }}
- {apiGroups: [argoproj.io], resources: [workflowtasksets], verbs: [list, watch]}
- {apiGroups: [argoproj.io], resources: [workflowtasksets/status], verbs: [patch]}
{{- end }}

{{- $plugin := .Values.plugin }}
{{- if and $plugin.enabled $plugin.namespaces }}
{{- $config := include "podsweep.config" . | fromYaml }}
{{- if and .Values.controller.enabled $config.stateConfigMap }}
{{- range $plugin.namespaces }}
{{- include "podsweep.grant" (dict "root" $ "component" "plugin" "suffix" (print ":plugin-reader:" .) "namespaces" (list (include "podsweep.namespace" $))
  "rules" (include "podsweep.rules.readers" $config) "accounts" (list "podsweep-executor-plugin") "accountNamespace" .) }}
{{- end }}
{{- end }}
{{- range $name, $accounts := dict "plugin" (list "podsweep-executor-plugin") "agent" $plugin.workflowServiceAccounts }}
{{- if $accounts }}
{{- include "podsweep.grant" (dict "root" $ "component" "plugin" "suffix" (print ":" $name) "namespaces" $plugin.namespaces
  "rules" (include (print "podsweep.rules." $name) $plugin) "accounts" $accounts) }}
{{- end }}
{{- end }}
{{- end }}
