{{- /* Only a cluster lists kinds. So `helm template` leaves this pod out, which kubectl would run at once and could never update. */}}
{{- if and .Values.controller.enabled (.Capabilities.APIVersions.Has "v1/Pod") }}
{{- /* `helm upgrade --reuse-values` from a chart without these values leaves them unset. */}}
{{- $test := .Values.test | default (pick .Values "podAnnotations") }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "podsweep.metadata" (list . "test" "-test" ($test.podLabels | default dict) .Values.podLabels) | nindent 2 }}
  annotations:
    {{- merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") ($test.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  activeDeadlineSeconds: 240
  {{- include "podsweep.command" (list . "doctor") | nindent 2 }}
{{- end }}
