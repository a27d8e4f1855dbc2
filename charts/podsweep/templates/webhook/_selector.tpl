{{/* Takes a label selector as text, and gives its matchExpressions. */}}
{{- define "podsweep.matchExpressions" -}}
{{- $term := `^(!?)\s*([\w./-]+)\s*(?:(==|=|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([\w.,\s-]*)\))?$` -}}
{{- range regexFindAll `(\([^)]*\)|[^,])+` . -1 }}
  {{- $text := trim . }}
  {{- if not (regexMatch $term $text) }}{{ fail (printf "config.namespaceSelector has %q, which no webhook can select by: use =, !=, in, notin, key or !key" $text) }}{{ end }}
  {{- $operator := regexReplaceAll $term $text "${1}${3}${5}" }}
- key: {{ regexReplaceAll $term $text "${2}" | quote }}
  operator: {{ get (dict "" "Exists" "!" "DoesNotExist" "=" "In" "==" "In" "in" "In" "!=" "NotIn" "notin" "NotIn") $operator }}
  {{- if not (has $operator (list "" "!")) }}
  values: {{ regexReplaceAll $term $text "${4}${6}" | nospace | splitList "," | toJson }}
  {{- end }}
{{- end }}
{{- end -}}
