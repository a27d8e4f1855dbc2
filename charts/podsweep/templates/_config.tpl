{{/* The config file of `podsweep run`. Whatever depends on a setting reads it from here. */}}
{{- define "podsweep.config" -}}
{{- $namespace := include "podsweep.namespace" . -}}
{{- $config := deepCopy .Values.config -}}
{{- if .Values.singleNamespace -}}
  {{- if $config.namespaces }}{{ fail "singleNamespace and config.namespaces are both set: choose one" }}{{ end -}}
  {{- $_ := set $config "namespaces" (list $namespace) -}}
{{- end -}}
{{- if $config.namespaces -}}
  {{- $served := $config.namespaces -}}
  {{- range $config.excludeNamespaces }}{{ $served = without $served . }}{{ end -}}
  {{- if not $served }}{{ fail "every namespace to serve is also in config.excludeNamespaces" }}{{ end -}}
  {{- $_ := set $config "namespaces" $served -}}
{{- end -}}
{{- /* Helm reads a bare `off` as false. podsweep takes that for a duration, so only the settings that roles follow are mended here. */ -}}
{{- range list "stop" "gc" -}}
  {{- $_ := set $config . (get $config . | default "off") -}}
{{- end -}}
{{- range list "forceDeleteLostAfter" "maxDeletes" -}}
  {{- if has (get $config . | toString) (list "off" "false") }}{{ $_ := unset $config . }}{{ end -}}
{{- end -}}
{{- /* podsweep would refuse it too, but only once the old pod has been replaced. */ -}}
{{- range list "retainSucceeded" "retainFailed" "failUnstartableAfter" "forceDeleteLostAfter" "unknownSidecarWait" -}}
  {{- if regexMatch "^ *[-+]?0+ *$" (get $config . | toString) }}{{ fail (printf "config.%s: a bare 0 is unclear: want 0s for at once, or off" .) }}{{ end -}}
{{- end -}}
{{- /* podsweep needs the rights to a ConfigMap that is named, and roles that the chart does not make may lack them. */ -}}
{{- if and .Values.rbac.create (not $config.stateConfigMap) -}}
  {{- $_ := set $config "stateConfigMap" (print (include "podsweep.fullname" .) "-state") -}}
{{- end -}}
{{- if and $config.maxDeletes (not $config.stateConfigMap) -}}
  {{- fail "config.maxDeletes keeps its count in a ConfigMap: with rbac.create=false, set config.stateConfigMap and grant list, watch and patch on it" -}}
{{- end -}}
{{- $_ := set $config "argoNamespace" ($config.argoNamespace | default $namespace) -}}
{{- $_ := set $config "version" 1 -}}
{{- if .Values.leaderElection.enabled -}}
  {{- $config = merge $config (dict "leaderElect" true "leaderElectNamespace" $namespace "leaderElectName" (include "podsweep.fullname" .)) -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{/* It changes with whatever could make the controller act otherwise. One whose own is not the state ConfigMap's obeys no resume. */}}
{{- define "podsweep.revision" -}}
{{- list (include "podsweep.config" .) .Values.extraArgs .Values.image | toJson | sha256sum | trunc 12 | quote -}}
{{- end -}}

{{/* Takes the config. Not empty if podsweep changes anything. */}}
{{- define "podsweep.writes" -}}
{{- if and (not .dryRun) (has "enforce" (list .stop .gc)) }}true{{ end -}}
{{- end -}}

{{/* Not empty if the controller gets the rights to stop the Jobs and the child workflows that a workflow owns. */}}
{{- define "podsweep.stopsOwned" -}}
{{- $config := include "podsweep.config" . | fromYaml -}}
{{- if and .Values.controller.enabled (ne $config.stop "off") (or $config.stopOwned (dig "stopOwned" false .Values.rbac)) }}true{{ end -}}
{{- end -}}
