{{- if .Values.admissionPolicy.enabled }}
{{- $controller := printf "system:serviceaccount:%s:%s" (include "podsweep.namespace" .) (include "podsweep.serviceAccountName" .) }}
{{- $users := ternary (list $controller) list .Values.controller.enabled }}
{{- if .Values.plugin.enabled }}
{{- range .Values.plugin.namespaces }}{{ $users = append $users (printf "system:serviceaccount:%s:podsweep-executor-plugin" .) }}{{ end }}
{{- end }}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $api = "admissionregistration.k8s.io/v1beta1" }}
{{- if not (.Capabilities.APIVersions.Has (print $api "/ValidatingAdmissionPolicy")) }}
{{- fail "admissionPolicy.enabled needs Kubernetes 1.30, or on 1.29 the feature gate ValidatingAdmissionPolicy and the API admissionregistration.k8s.io/v1beta1" }}
{{- end }}
{{- end }}
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "podsweep.clusterName" . | quote }}
  labels: {{- include "podsweep.labels" (list . "admission") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [UPDATE, DELETE]}
  matchConditions:
    - name: podsweep
      expression: {{ print "request.userInfo.username in " (toJson $users) | quote }}
  variables:
    # As maps, so that a field which a later Kubernetes adds is held fixed too.
    - {name: old, expression: "dyn(oldObject)"}
    - {name: new, expression: "dyn(object == null ? oldObject : object)"}
    - {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
    - {name: newLabels, expression: "variables.new.metadata.?labels.orValue({})"}
    - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
    - {name: newAnnotations, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldFinalizers, expression: "variables.old.metadata.?finalizers.orValue([])"}
    - {name: newFinalizers, expression: "variables.new.metadata.?finalizers.orValue([])"}
    - {name: workflow, expression: "variables.oldLabels[?'workflows.argoproj.io/workflow'].orValue('')"}
    - {name: component, expression: "variables.oldLabels[?'workflows.argoproj.io/component'].orValue('')"}
    - {name: owners, expression: "variables.old.metadata.?ownerReferences.orValue([])"}
    - name: owned
      expression: >-
        variables.owners.exists(o, o.apiVersion.startsWith('argoproj.io/') && o.kind == 'Workflow'
        && o.name == variables.workflow && o.?controller.orValue(false))
    - {name: killPrefix, expression: "'workflows.argoproj.io/kill-cmd-'"}
    - {name: claims, expression: "['claimed by podsweep', 'claimed late by podsweep']"}
    - name: added
      expression: >-
        variables.new.spec.?ephemeralContainers.orValue([]).filter(n,
        !variables.old.spec.?ephemeralContainers.orValue([]).exists(o, o.name == n.name))
    - {name: zeroDigest, expression: "'@sha256:{{ repeat 64 "0" }}'"}
  validations:
    # This mirrors identify in cleanup/facts/argo/pod.go.
    - message: podsweep may change or delete only pods that Argo made for a workflow
      reason: Forbidden
      expression: >-
        variables.workflow != '' && (
        variables.component == '' && variables.oldAnnotations[?'workflows.argoproj.io/node-id'].orValue('') != ''
        && (variables.owned || size(variables.owners) == 0)
        || variables.component == 'agent' && variables.owned && variables.old.metadata.name.endsWith('-agent')
        || variables.component == 'artifact-gc'
        && variables.owners.exists(o, o.apiVersion.startsWith('argoproj.io/') && o.kind == 'WorkflowArtifactGCTask'))
    - message: of the labels, podsweep may only set workflows.argoproj.io/completed to true
      reason: Forbidden
      expression: >-
        variables.oldLabels.all(k, k in variables.newLabels) && variables.newLabels.all(k,
        k in variables.oldLabels && variables.newLabels[k] == variables.oldLabels[k]
        || k == 'workflows.argoproj.io/completed' && variables.newLabels[k] == 'true')
    # This mirrors cleanup/facts/sidecar/claim.go. A claim carries the command that it replaces, and only that can come back.
    - message: of the annotations, podsweep may only set those under stop.podsweep/, claim a container and give that claim back
      reason: Forbidden
      expression: >-
        variables.oldAnnotations.all(k, k in variables.newAnnotations
        || k.startsWith(variables.killPrefix) && variables.oldAnnotations[k] in variables.claims)
        && variables.newAnnotations.all(k, k.startsWith('stop.podsweep/') || (k in variables.oldAnnotations
        ? variables.newAnnotations[k] == variables.oldAnnotations[k] || k.startsWith(variables.killPrefix) && variables.claims.exists(claim,
        variables.newAnnotations[k] == claim + '; was ' + variables.oldAnnotations[k]
        || variables.oldAnnotations[k] == claim + '; was ' + variables.newAnnotations[k])
        : k.startsWith(variables.killPrefix) && variables.newAnnotations[k] in variables.claims))
    # This mirrors cleanup/facts/argo/ephemeral.go. The API server itself lets no ephemeral container be changed or removed.
    - message: podsweep may add only the ephemeral container that sends TERM, from the pod's own argoexec image
      reason: Forbidden
      expression: >-
        variables.added.all(e, e.name.startsWith('podsweep-term-') && e.?command.orValue([]) == ['argoexec', 'kill', '15', '1']
        && has(e.targetContainerName) && !variables.old.spec.?hostPID.orValue(false) && !variables.old.spec.?shareProcessNamespace.orValue(false)
        && e.all(k, k in ['name', 'image', 'imagePullPolicy', 'command', 'targetContainerName', 'securityContext', 'terminationMessagePath', 'terminationMessagePolicy']
        || k == 'resources' && size(e.resources) == 0)
        && ((variables.old.spec.?initContainers.orValue([]) + variables.old.spec.containers).exists(c,
        c.image == e.image && c.?command[?0].orValue('') == 'argoexec')
        || variables.old.spec.?volumes.orValue([]).exists(v, v.name == 'argoexec-bin' && v.?image.?reference.orValue('') == e.image))
        && has(e.securityContext) && e.securityContext.?allowPrivilegeEscalation.orValue(true) == false
        && e.securityContext.all(k, k in ['runAsUser', 'runAsNonRoot', 'allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'capabilities', 'seccompProfile'])
        && e.securityContext.?capabilities.?drop.orValue([]) == ['ALL'] && e.securityContext.?capabilities.?add.orValue([]).all(c, c == 'KILL'))
    - message: of the finalizers, podsweep may only remove workflows.argoproj.io/status
      reason: Forbidden
      expression: >-
        variables.newFinalizers.all(f, f in variables.oldFinalizers)
        && variables.oldFinalizers.all(f, f in variables.newFinalizers || f == 'workflows.argoproj.io/status')
    - message: podsweep may change an image only to a reference that can never start
      reason: Forbidden
      expression: >-
        variables.new.spec.containers.all(n, variables.old.spec.containers.exists(o, o.name == n.name && (
        n.image == o.image || n.image == o.image + '@stopped' || n.image.endsWith(variables.zeroDigest)
        && [':', '@'].exists(mark, (o.image + '@').startsWith(n.image.split('@')[0] + mark)))))
    - message: podsweep may set activeDeadlineSeconds only to 1
      reason: Forbidden
      expression: >-
        variables.new.spec.?activeDeadlineSeconds.orValue(0) == 1
        || variables.new.spec.?activeDeadlineSeconds == variables.old.spec.?activeDeadlineSeconds
    {{- /* The API server itself lets an update change nothing of a container but its image. */}}
    {{- range $part, $checked := dict
      "metadata" "'labels', 'annotations', 'finalizers', 'generation', 'managedFields', 'resourceVersion'"
      "spec" "'containers', 'ephemeralContainers', 'activeDeadlineSeconds'" }}
    - message: podsweep may not change this part of a pod's {{ $part }}
      reason: Forbidden
      expression: >-
        [variables.old.{{ $part }}, variables.new.{{ $part }}].all(side, side.all(k, k in [{{ $checked }}]
        || k in variables.old.{{ $part }} && k in variables.new.{{ $part }} && variables.old.{{ $part }}[k] == variables.new.{{ $part }}[k]))
    {{- end }}
{{- $policies := list (include "podsweep.clusterName" .) }}
{{- if include "podsweep.stopsOwned" . }}
{{- $policies = append $policies (print (include "podsweep.clusterName" .) ".owned") }}
---
# This mirrors cleanup/loop/winddown/write.go.
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ last $policies | quote }}
  labels: {{- include "podsweep.labels" (list . "admission") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [UPDATE]}
      - {apiGroups: [argoproj.io], apiVersions: ["*"], resources: [workflows], operations: [UPDATE]}
  matchConditions:
    - name: podsweep
      expression: {{ print "request.userInfo.username == " (toJson $controller) | quote }}
  variables:
    - {name: old, expression: "dyn(oldObject)"}
    - {name: new, expression: "dyn(object)"}
    - {name: job, expression: "request.kind.kind == 'Job'"}
    - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
    - {name: newAnnotations, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: mark, expression: "'stop.podsweep/for-workflow'"}
    - name: parents
      expression: >-
        variables.old.metadata.?ownerReferences.orValue([]).filter(o, o.apiVersion.startsWith('argoproj.io/') && o.kind == 'Workflow').map(o, o.uid)
    - name: stops
      expression: >-
        !(variables.mark in variables.oldAnnotations) && variables.newAnnotations[?variables.mark].orValue('') in variables.parents && (variables.job
        ? !variables.old.spec.?suspend.orValue(false) && variables.new.spec.?suspend.orValue(false)
        : variables.old.spec.?shutdown.orValue('') == '' && variables.new.spec.?shutdown.orValue('') in ['Stop', 'Terminate'])
    - name: resumes
      expression: >-
        variables.job && variables.mark in variables.oldAnnotations && size(variables.parents) > 0
        && !(variables.mark in variables.newAnnotations) && !variables.new.spec.?suspend.orValue(false)
  validations:
    - message: podsweep may only suspend a Job or shut down a workflow that a workflow owns, and resume a Job that it has suspended
      reason: Forbidden
      expression: variables.stops || variables.resumes
    - message: of the annotations of a Job or a workflow, podsweep may only set its own two
      reason: Forbidden
      expression: >-
        [variables.oldAnnotations, variables.newAnnotations].all(side, side.all(k, k == variables.mark
        || k == 'podsweep/stop-owned' && !variables.job && variables.newAnnotations[?k].orValue('') == 'true'
        || k in variables.oldAnnotations && k in variables.newAnnotations && variables.oldAnnotations[k] == variables.newAnnotations[k]))
    {{- /* A Workflow's status is no subresource, so a patch could change that too. */}}
    {{- range $part, $checked := dict
      "" "'metadata', 'spec'"
      ".metadata" "'annotations', 'generation', 'managedFields', 'resourceVersion'"
      ".spec" "variables.job ? 'suspend' : 'shutdown'" }}
    - message: podsweep may not change this part of a Job or a workflow
      reason: Forbidden
      expression: >-
        [variables.old{{ $part }}, variables.new{{ $part }}].all(side, side.all(k, k in [{{ $checked }}]
        || k in variables.old{{ $part }} && k in variables.new{{ $part }} && variables.old{{ $part }}[k] == variables.new{{ $part }}[k]))
    {{- end }}
{{- end }}
{{- if and .Values.controller.enabled .Values.config.excludeNamespaces }}
{{- $policies = append $policies (print (include "podsweep.clusterName" .) ".excluded") }}
---
# Admission is not shown the pod of an exec, but it is shown the namespace.
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ last $policies | quote }}
  labels: {{- include "podsweep.labels" (list . "admission") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/exec, pods/ephemeralcontainers], operations: [UPDATE, DELETE, CONNECT]}
      {{- if include "podsweep.stopsOwned" . }}
      - {apiGroups: [batch, argoproj.io], apiVersions: ["*"], resources: [jobs, workflows], operations: [UPDATE]}
      {{- end }}
  matchConditions:
    - name: podsweep
      expression: {{ print "request.userInfo.username == " (toJson $controller) | quote }}
  validations:
    - message: podsweep may not act in an excluded namespace
      reason: Forbidden
      expression: {{ printf "!(request.namespace in %s)" (toJson .Values.config.excludeNamespaces) | quote }}
{{- end }}
{{- range $policies }}
---
apiVersion: {{ $api }}
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote . }}
  labels: {{- include "podsweep.labels" (list $ "admission") | nindent 4 }}
spec:
  policyName: {{ quote . }}
  validationActions: {{ toJson $.Values.admissionPolicy.validationActions }}
{{- end }}
{{- end }}
