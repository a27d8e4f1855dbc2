{{/* These rules mirror cleanup/kube/access/permission.go. Each takes the config. */}}

{{- define "podsweep.rules.pods" }}
- {apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- /* Only the kubelet's Events say why a volume keeps a pod from starting. */}}
- {apiGroups: [""], resources: [events], verbs: [list]}
{{- /* In a Role, this is for the Role's own Namespace. */}}
- {apiGroups: [""], resources: [namespaces], verbs: [get, {{ if not .namespaces }}list, {{ end }}watch]}
{{- if include "podsweep.writes" . }}
- {apiGroups: [""], resources: [pods], verbs: [get, patch, delete]}
- {apiGroups: [""], resources: [events], verbs: [create, watch]}
{{- if eq .stop "enforce" }}
{{- /* From Kubernetes 1.35, WebSocket needs create as well as get. */}}
- {apiGroups: [""], resources: [pods/exec], verbs: [create{{ if ne (get . "execProtocol") "spdy" }}, get{{ end }}]}
{{- end }}
{{- end }}
{{- end }}

{{- define "podsweep.rules.ephemeral" }}
- {apiGroups: [""], resources: [pods/ephemeralcontainers], verbs: [patch]}
{{- end }}

{{- define "podsweep.rules.owned" }}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
{{- if and (include "podsweep.writes" .) (eq .stop "enforce") }}
- {apiGroups: [batch], resources: [jobs], verbs: [patch]}
- {apiGroups: [argoproj.io], resources: [workflows], verbs: [patch]}
{{- end }}
{{- end }}

{{- define "podsweep.rules.settings" }}
- apiGroups: [""]
  resources: [configmaps]
  {{- with .argoConfigMap }}
  resourceNames: [{{ quote . }}]
  {{- end }}
  verbs: [list, watch]
{{- end }}

{{- define "podsweep.rules.lease" }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote .leaderElectName }}], verbs: [get, update]}
{{- end }}

{{- define "podsweep.rules.state" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ quote .stateConfigMap }}], verbs: [list, watch, patch]}
{{- /* The spare of the pause. */}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote .stateConfigMap }}], verbs: [get, update]}
{{- end }}

{{- define "podsweep.rules.readers" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ quote .stateConfigMap }}], verbs: [get, list, watch]}
{{- end }}

{{- define "podsweep.rules.nodes" }}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
{{- end }}

{{- define "podsweep.rules.hosts" }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
{{- end }}

{{- if .Values.controller.enabled }}
{{- $config := include "podsweep.config" . | fromYaml }}
{{- $namespace := include "podsweep.namespace" . }}
{{- $grants := dict "pods" $config.namespaces }}
{{- $gcGiven := or (eq $config.gc "off") (and (hasKey $config "gcDeleteDelay") (hasKey $config "gcGracePeriod")) }}
{{- if not (and (hasKey $config "instanceID") $gcGiven) }}
{{- $_ := set $grants "settings" (list $config.argoNamespace) }}
{{- end }}
{{- if and $config.leaderElect (include "podsweep.writes" $config) }}
{{- $_ := set $grants "lease" (list $namespace) }}
{{- end }}
{{- if include "podsweep.writes" $config }}
{{- $_ := set $grants "state" (list $namespace) }}
{{- end }}
{{- /* `helm upgrade --reuse-values` from a chart without this value leaves it unset. */}}
{{- with dig "stateReaders" (list "system:authenticated") .Values.rbac }}
{{- include "podsweep.grant" (dict "root" $ "component" "controller" "suffix" ":readers" "namespaces" (list $namespace)
  "rules" (include "podsweep.rules.readers" $config) "groups" .) }}
{{- end }}
{{- if and (hasKey $config "forceDeleteLostAfter") (ne $config.gc "off") }}
{{- $_ := set $grants "nodes" list }}
{{- end }}
{{- if and (include "podsweep.writes" $config) (eq $config.stop "enforce") (dig "ephemeralContainers" true .Values.rbac) }}
{{- $_ := set $grants "ephemeral" $config.namespaces }}
{{- end }}
{{- if include "podsweep.stopsOwned" . }}
{{- $_ := set $grants "owned" $config.namespaces }}
{{- end }}
{{- /* An install that is confined to some namespaces gets no ClusterRole that it can do without. */}}
{{- if and (not $config.namespaces) (dig "readNodes" true .Values.rbac) }}
{{- $_ := set $grants "hosts" list }}
{{- end }}
{{- range $name, $namespaces := $grants }}
{{- include "podsweep.grant" (dict "root" $ "component" "controller" "suffix" (print ":" $name) "namespaces" $namespaces
  "rules" (include (print "podsweep.rules." $name) $config)
  "accounts" (list (include "podsweep.serviceAccountName" $)) "accountNamespace" $namespace) }}
{{- end }}
{{- end }}
