{{- if include "podsweep.webhook.enabled" . }}
{{- $config := include "podsweep.config" . | fromYaml }}
{{- $namespace := include "podsweep.namespace" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "podsweep.webhook.configuration" . | quote }}
  labels: {{- include "podsweep.labels" (list . "webhook") | nindent 4 }}
  {{- if .Values.webhook.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ printf "%s/%s-webhook" $namespace (include "podsweep.fullname" .) | quote }}
  {{- end }}
webhooks:
  {{- /* The order matters. The first waits for the mark of the second, and so acts in the API server's second pass. */}}
  {{- range $entry := list (dict "name" "native" "path" "/move" "again" "IfNeeded") (dict "name" "mark" "path" "/mark" "again" "Never") }}
  - name: {{ $entry.name }}.sidecars.podsweep
    admissionReviewVersions: [v1]
    # The Job or cert-manager adds the caBundle. As no manifest has one, no upgrade or apply replaces it.
    clientConfig:
      service:
        namespace: {{ quote $namespace }}
        name: {{ include "podsweep.webhook.service" $ | quote }}
        path: {{ $entry.path }}
    failurePolicy: Ignore
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    reinvocationPolicy: {{ $entry.again }}
    sideEffects: None
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: workflows.argoproj.io/workflow, operator: Exists}
        - {key: workflows.argoproj.io/component, operator: NotIn, values: [agent]}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          {{- if $config.namespaces }}
          operator: In
          values: {{ toJson $config.namespaces }}
          {{- else if $config.excludeNamespaces }}
          operator: NotIn
          values: {{ toJson $config.excludeNamespaces }}
          {{- else }}
          operator: Exists
          {{- end }}
        {{- if ne (toString $config.teamSettings) "false" }}
        {{- /* The webhook cannot read a Namespace. No value of this label allows a move. */}}
        - {key: podsweep/stop, operator: DoesNotExist}
        {{- end }}
        {{- with $config.namespaceSelector }}{{ include "podsweep.matchExpressions" . | indent 8 }}{{ end }}
  {{- end }}
{{- end }}
