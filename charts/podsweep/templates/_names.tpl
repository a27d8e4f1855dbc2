{{- define "podsweep.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* Short enough to take a suffix and still name a Service. */}}
{{- define "podsweep.fullname" -}}
{{- $name := include "podsweep.name" . -}}
{{- $derived := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- .Values.fullnameOverride | default $derived | replace "." "-" | trunc 58 | trimSuffix "-" -}}
{{- end -}}

{{- define "podsweep.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end -}}

{{/* For objects outside the namespace, where releases of one name in different namespaces meet. */}}
{{- define "podsweep.clusterName" -}}
{{- include "podsweep.fullname" . }}.{{ include "podsweep.namespace" . -}}
{{- end -}}

{{- define "podsweep.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "podsweep.fullname" .) -}}
{{- end -}}

{{- define "podsweep.image" -}}
{{- $image := .Values.image -}}
{{- list $image.registry $image.repository | compact | join "/" }}:{{ $image.tag | default .Chart.AppVersion -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{/* Takes (list $ component). */}}
{{- define "podsweep.selectorLabels" -}}
{{- $root := first . -}}
app.kubernetes.io/name: {{ include "podsweep.name" $root | quote }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes (list $ component extraLabels...). The selector's labels win, so that no value can orphan the pods. */}}
{{- define "podsweep.labels" -}}
{{- $root := first . -}}
{{- $labels := include "podsweep.selectorLabels" (slice . 0 2) | fromYaml -}}
{{- range append (slice . 2) $root.Values.commonLabels }}{{ $labels = merge $labels . }}{{ end -}}
{{- merge $labels (dict
  "app.kubernetes.io/managed-by" $root.Release.Service
  "app.kubernetes.io/version" (include "podsweep.labelValue" $root.Chart.AppVersion)
  "helm.sh/chart" (include "podsweep.labelValue" (printf "%s-%s" $root.Chart.Name $root.Chart.Version))) | toYaml -}}
{{- end -}}

{{- define "podsweep.labelValue" -}}
{{- . | replace "+" "_" | trunc 63 | trimAll "-_." -}}
{{- end -}}

{{/* Takes (list $ component nameSuffix extraLabels...), for an object in the namespace of the install. */}}
{{- define "podsweep.metadata" -}}
name: {{ print (include "podsweep.fullname" (first .)) (index . 2) | quote }}
namespace: {{ include "podsweep.namespace" (first .) | quote }}
labels: {{- include "podsweep.labels" (concat (slice . 0 2) (slice . 3)) | nindent 2 }}
{{- end -}}

{{/* The components that run pods and serve metrics, each with the suffix of its names. */}}
{{- define "podsweep.workloads" -}}
{{- if .Values.controller.enabled }}
controller: ""
{{- end }}
{{- if .Values.nodeAgent.enabled }}
node: -node
{{- end }}
{{- if include "podsweep.webhook.enabled" . }}
webhook: -webhook
{{- end }}
{{- end -}}
