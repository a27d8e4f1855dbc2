{{- $config := include "podsweep.config" . | fromYaml }}
{{- if and .Values.controller.enabled $config.stateConfigMap }}
# The controller and `podsweep pause` write here, in keys that no manifest has. So an upgrade or a sync leaves a pause as it is.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $config.stateConfigMap }}
  namespace: {{ include "podsweep.namespace" . | quote }}
  labels: {{- include "podsweep.labels" (list . "controller" (dict "podsweep/state" "true")) | nindent 4 }}
data:
  {{- /* With no key of its own here, a client-side apply could remove all of data. */}}
  about: podsweep pause and podsweep resume change this ConfigMap.
  revision: {{ include "podsweep.revision" . }}
{{- if not (include "podsweep.writes" $config) }}
{{- $published := omit $config "stateConfigMap" "leaderElect" "leaderElectName" "leaderElectNamespace" | deepCopy }}
{{- /* Anyone may read this, and a command's arguments may hold a secret. podsweep tells from the program whether it does nothing. */}}
{{- range $published.recipes }}
  {{- if .command }}
    {{- $_ := merge . (dict "program" (first .command | toString | base) "stop" "exec") }}
    {{- $_ := unset . "command" }}
  {{- end }}
{{- end }}
  dryRunSettings: | {{- toYaml $published | nindent 4 }}
{{- end }}
{{- end }}
