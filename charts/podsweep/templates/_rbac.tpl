{{/*
A role and its binding in each of .namespaces, or for the cluster if there are none.
Takes (dict root component suffix rules namespaces accounts accountNamespace groups).
*/}}
{{- define "podsweep.grant" -}}
{{- $name := print (include "podsweep.clusterName" .root) .suffix -}}
{{- $labels := include "podsweep.labels" (list .root .component) -}}
{{- if .root.Values.rbac.create -}}
{{- range $namespace := .namespaces | default (list "") -}}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
rules: {{- $.rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  {{- range $.accounts }}
  - kind: ServiceAccount
    name: {{ quote . }}
    namespace: {{ $.accountNamespace | default $namespace | quote }}
  {{- end }}
  {{- range $.groups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end -}}
{{- end -}}
{{- end -}}
