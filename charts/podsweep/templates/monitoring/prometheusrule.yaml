{{- define "podsweep.alerts" }}
{{- $values := .Values.prometheusRule }}
{{- $config := include "podsweep.config" . | fromYaml }}
{{- $own := $values.selector | replace "\n" " " | trim | default (printf "namespace=%q, job=%q" (include "podsweep.namespace" .) (include "podsweep.fullname" .)) }}
{{- $argo := $values.argoSelector | replace "\n" " " | trim | default (printf "namespace=%q" $config.argoNamespace) }}
{{- $queue := printf "%s, queue_name=\"pod_cleanup_queue\"" $argo }}
rules:
  - alert: PodsweepAbsent
    expr: |-
      absent(podsweep_leader{ {{- $own -}} })
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: No podsweep replica is being scraped.
      description: Check its pods and their logs. It does not start without the permissions that it needs.
  - alert: PodsweepLeaderless
    expr: |-
      max by (namespace, job) (podsweep_leader{ {{- $own -}} }) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: podsweep runs, but no replica acts.
      description: Check who holds its Lease, and whether the replicas can reach the API server.
  - alert: PodsweepWatchDown
    expr: |-
      min by (namespace, job, scope, resource) (podsweep_watch_up{ {{- $own -}} }) == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: podsweep cannot watch {{ "{{ $labels.resource }}" }}.
      description: It sees no changes there. Its log has the cause, on the line "Watch failed".
  - alert: PodsweepCleanupLate
    expr: |-
      max by (namespace, job, lane) (podsweep_queue_oldest_due_seconds{ {{- $own -}} }) > {{ int $values.lateSeconds }}
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Work in the {{ "{{ $labels.lane }}" }} lane is {{ "{{ $value | humanizeDuration }}" }} overdue.
      description: A deep queue calls for a higher config.qps. A shallow one means that some request keeps failing.
  - alert: PodsweepPodsStuck
    expr: |-
      max by (namespace, job, workflow_namespace, reason) (podsweep_team_stuck_pods{ {{- $own -}} }) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pods need a person ({{ "{{ $value }} in {{ $labels.workflow_namespace }} with reason {{ $labels.reason }}" }}).
      description: Run podsweep status for the pods, the cause and the remedy.
  - alert: PodsweepWorkflowsStuck
    expr: |-
      max by (namespace, job, workflow_namespace, reason) (podsweep_stuck_workflows{ {{- $own -}} }) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Workflows need a person ({{ "{{ $value }} in {{ $labels.workflow_namespace }} with cause {{ $labels.reason }}" }}).
      description: Run podsweep status --state stuck for the workflows, and podsweep status wf/NAME for the way out.
  - alert: PodsweepExecsStalling
    # The other classes are routine: a sidecar with no shell, a container that has just exited.
    expr: |-
      sum by (namespace, job, stage) (increase(podsweep_exec_failures_total{ {{- $own }}, class=~"Retryable|OutcomeUnknown"}[10m])) > 3
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Execs keep stalling or breaking at the {{ "{{ $labels.stage }}" }} stage.
      description: Check the path from the API server to the kubelets. podsweep's log names the nodes.
  - alert: PodsweepDeletionPaused
    expr: |-
      max by (namespace, job) (podsweep_deletion_paused{ {{- $own -}} }) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: podsweep deletes nothing, because it cannot read Argo's settings.
      description: Its log has the cause, on the line "Deletion is paused".
  - alert: PodsweepCapReached
    expr: |-
      max by (namespace, job, workflow_namespace) (podsweep_cap_reached{ {{- $own }}, cap="shared"}) == 1
    labels: {severity: critical}
    annotations:
      summary: Deletes in {{ "{{ $labels.workflow_namespace }}" }} have helped use up config.maxDeletes, and such deletes are paused for all.
      description: Its Events on workflows say what went, and by which setting. If podsweep resume --cap --dry-run shows nothing wrong, run podsweep resume --cap.
  - alert: PodsweepTeamCapReached
    expr: |-
      max by (namespace, job, workflow_namespace) (podsweep_cap_reached{ {{- $own }}, cap="team"}) == 1
    labels: {severity: warning}
    annotations:
      summary: The deletes that the team in {{ "{{ $labels.workflow_namespace }}" }} has asked for have used up config.maxDeletes, and are paused.
      description: Ask the team. If they were meant, run podsweep resume --cap -n {{ "{{ $labels.workflow_namespace }}" }}.
  - alert: PodsweepPaused
    expr: |-
      max by (namespace, job, work) (podsweep_paused{ {{- $own }}, work!="cap"}) == 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: Someone has paused podsweep ({{ "{{ $labels.work }}" }}).
      description: podsweep resume --dry-run shows the reason, and what a resume would do.
  - alert: PodsweepOnlyObserving
    expr: |-
      max by (namespace, job, half) (podsweep_observed_oldest_seconds{ {{- $own -}} }) > {{ int $values.lateSeconds }}
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: podsweep only observes ({{ "{{ $labels.half }}" }}), and nobody else does the work.
      description: Its log has that work, on the lines "Would act". Turn off config.dryRun, and set config.stop and config.gc to enforce or off.
  - alert: ArgoPodCleanupFrozen
    # Work waits and workers are busy, but none takes a new item, which the latency histogram would count.
    # Argo 3.5 calls the depth queue_depth_count, and does not export how long a worker has run.
    expr: |-
      (argo_workflows_queue_depth_gauge{ {{- $queue -}} } or argo_workflows_queue_depth_count{ {{- $queue -}} }) > 0
      and ignoring (queue_name, worker_type) argo_workflows_workers_busy_count{ {{- $argo }}, worker_type="pod_cleanup_queue"} > 0
      unless increase(argo_workflows_queue_latency_count{ {{- $queue -}} }[5m]) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The pod cleanup workers of Argo's controller are all held.
      description: podsweep does their work meanwhile. Restart the controller to free them, or make podsweep the sole signaller.
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.controller.enabled }}
{{- fail "prometheusRule.enabled needs controller.enabled: the alerts are about the controller" }}
{{- end }}
{{- $rules := (include "podsweep.alerts" . | fromYaml).rules | required "prometheusRule.selector or argoSelector breaks the alerts: give label matchers such as job=\"podsweep\"" }}
{{- $runbook := .Values.prometheusRule.runbookURL | default "https://github.com/podsweep/podsweep/blob/main/docs/operations.md#alerts" }}
{{- range $rules }}
{{- $_ := mergeOverwrite .labels $.Values.prometheusRule.alertLabels }}
{{- $_ := set .annotations "runbook_url" (replace "{alert}" .alert $runbook) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "podsweep.metadata" (list . "monitoring" "" .Values.prometheusRule.additionalLabels) | nindent 2 }}
spec:
  groups:
    - name: podsweep
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
