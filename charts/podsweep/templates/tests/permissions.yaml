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
  {{- include "podsweep.podSpec" . | nindent 2 }}
  restartPolicy: Never
  activeDeadlineSeconds: 240
  containers:
    - name: doctor
      {{- include "podsweep.container" . | nindent 6 }}
      args: [doctor, --config=/etc/podsweep/config.yaml]
      {{- with .Values.extraEnv }}
      env: {{- toYaml . | nindent 8 }}
      {{- end }}
      resources: {{- toYaml .Values.resources | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/podsweep, readOnly: true}
{{- end }}
