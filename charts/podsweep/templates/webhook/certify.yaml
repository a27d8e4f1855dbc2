{{- /*
A certificate that Helm made would be a new one in each `helm template`, and the API server would
trust it a minute before the pods had it. So a Job makes one, once, and the manifests hold none.
*/}}
{{- define "podsweep.certify.pod" -}}
metadata:
  labels: {{- include "podsweep.labels" (list . "certify") | nindent 4 }}
  annotations: {{- toYaml .Values.webhook.podAnnotations | nindent 4 }}
spec:
  serviceAccountName: {{ print (include "podsweep.fullname" .) "-certify" | quote }}
  automountServiceAccountToken: true
  restartPolicy: OnFailure
  {{- include "podsweep.placement" . | nindent 2 }}
  containers:
    - name: certify
      {{- include "podsweep.container" . | nindent 6 }}
      args:
        - webhook
        - certify
        - --configuration={{ include "podsweep.webhook.configuration" . }}
        - --entries=2
        - --secret={{ include "podsweep.webhook.secret" . }}
      resources: {{- toYaml .Values.webhook.resources | nindent 8 }}
{{- end }}

{{- if and (include "podsweep.webhook.enabled" .) (not .Values.webhook.certManager) }}
{{- $namespace := include "podsweep.namespace" . }}
{{- $pod := include "podsweep.certify.pod" . }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each revision and each change gets a new one.
  name: {{ include "podsweep.fullname" . | trunc 46 | trimSuffix "-" }}-certify-{{ print $pod .Release.Revision | sha256sum | trunc 8 }}
  namespace: {{ quote $namespace }}
  labels: {{- include "podsweep.labels" (list . "certify") | nindent 4 }}
spec:
  backoffLimit: 20
  template: {{- $pod | nindent 4 }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "podsweep.metadata" (list . "webhook" "-webhook") | nindent 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podsweep.metadata" (list . "certify" "-certify") | nindent 2 }}
automountServiceAccountToken: false
{{- $grant := dict "root" . "component" "certify" "accounts" (list (print (include "podsweep.fullname" .) "-certify")) "accountNamespace" $namespace }}
{{- $rule := "- {apiGroups: [%q], resources: [%s], resourceNames: [%q], verbs: [get, update]}" }}
{{- include "podsweep.grant" (merge (dict "suffix" ":certificate" "namespaces" (list $namespace)
  "rules" (printf $rule "" "secrets" (include "podsweep.webhook.secret" .))) $grant) }}
{{- include "podsweep.grant" (merge (dict "suffix" ":trust" "namespaces" list
  "rules" (printf $rule "admissionregistration.k8s.io" "mutatingwebhookconfigurations" (include "podsweep.webhook.configuration" .))) $grant) }}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $policy := print (include "podsweep.clusterName" .) ".certify" }}
---
# Whoever may update the whole configuration could send every object in the cluster through a webhook of their own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $policy }}
  labels: {{- include "podsweep.labels" (list . "certify") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [{{ include "podsweep.webhook.configuration" . | quote }}]
        operations: [UPDATE]
  matchConditions:
    - name: certify
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:{{ include "podsweep.fullname" . }}-certify'
  variables:
    - {name: old, expression: "dyn(oldObject).webhooks"}
    - {name: new, expression: "dyn(object).webhooks"}
  validations:
    - message: this account may change only the caBundle
      reason: Forbidden
      expression: >-
        size(variables.new) == 2 && size(variables.old) == 2 && [0, 1].all(i,
        size(variables.new[i]) == size(variables.old[i])
        && variables.old[i].all(field, field == 'clientConfig' || variables.new[i][field] == variables.old[i][field])
        && variables.new[i].clientConfig.?service == variables.old[i].clientConfig.?service)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $policy }}
  labels: {{- include "podsweep.labels" (list . "certify") | nindent 4 }}
spec:
  policyName: {{ quote $policy }}
  validationActions: [Deny]
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "podsweep.metadata" (list . "certify" "-certify") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "podsweep.selectorLabels" (list . "certify") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
{{- end }}
