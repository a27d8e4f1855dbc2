# For `promtool test rules`, beside the rules of a release named podsweep in the namespace argo.
# Each case lists all that fires, so it also shows that the other alerts stay quiet.
rule_files: [rules.yaml]
tests:
  - name: a busy day with routine faults, and another install in trouble
    interval: 1m
    input_series:
      - {series: 'podsweep_leader{namespace="argo",job="podsweep",pod="a"}', values: 1x20 0x40}
      - {series: 'podsweep_leader{namespace="argo",job="podsweep",pod="b"}', values: 0x22 1x38}
      - {series: 'podsweep_watch_up{namespace="argo",job="podsweep",resource="pods"}', values: 1x15 0x8 1x36}
      - {series: 'podsweep_queue_oldest_due_seconds{namespace="argo",job="podsweep",lane="api"}', values: 300x60}
      - {series: 'podsweep_team_stuck_pods{namespace="argo",job="podsweep",workflow_namespace="data",reason="ActionFailing"}', values: _x10 1x13 stale}
      - {series: 'podsweep_stuck_workflows{namespace="argo",job="podsweep"}', values: 0x60}
      - {series: 'podsweep_stuck_workflows{namespace="argo",job="podsweep",workflow_namespace="data",reason="NoController"}', values: _x10 1x13 stale}
      - {series: 'podsweep_cap_reached{namespace="argo",job="podsweep",cap="shared"}', values: 0x60}
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="command",class="Permanent"}', values: 0+50x60}
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="upgrade",class="Gone"}', values: 0+50x60}
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="dial",class="Retryable"}', values: 0x10 500x50}
      - {series: 'podsweep_deletion_paused{namespace="argo",job="podsweep"}', values: 0x60}
      - {series: 'podsweep_paused{namespace="argo",job="podsweep",work="gc"}', values: 1x50 0x10}
      - {series: 'podsweep_paused{namespace="argo",job="podsweep",work="cap"}', values: 0x60}
      - {series: 'podsweep_observed_oldest_seconds{namespace="argo",job="podsweep",half="gc"}', values: 20x60}
      - {series: 'podsweep_leader{namespace="other",job="podsweep"}', values: 0x60}
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",pod="v3.6",queue_name="pod_cleanup_queue"}', values: 900x60}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.6",worker_type="pod_cleanup_queue"}', values: 4x60}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="v3.6",queue_name="pod_cleanup_queue"}', values: 0+600x60}
      - {series: 'argo_workflows_queue_depth_count{namespace="argo",pod="v3.5",queue_name="pod_cleanup_queue"}', values: 900x60}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.5",worker_type="pod_cleanup_queue"}', values: 4x60}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="v3.5",queue_name="pod_cleanup_queue"}', values: 0+600x60}
    promql_expr_test:
      - {eval_time: 60m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}

  - name: podsweep goes away
    interval: 1m
    input_series:
      - {series: 'podsweep_leader{namespace="argo",job="podsweep"}', values: 1x4 stale}
      - {series: 'podsweep_leader{namespace="other",job="podsweep"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 14m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 15m, expr: *firing, exp_samples: [{labels: '{alertname="PodsweepAbsent"}', value: 1}]}

  - name: every replica stands by
    interval: 1m
    input_series:
      - {series: 'podsweep_leader{namespace="argo",job="podsweep",pod="a"}', values: 0x10}
      - {series: 'podsweep_leader{namespace="argo",job="podsweep",pod="b"}', values: 0x10}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - {eval_time: 5m, expr: *firing, exp_samples: [{labels: '{alertname="PodsweepLeaderless"}', value: 1}]}

  - name: a team's workflows are in a deadlock
    interval: 1m
    input_series:
      - {series: 'podsweep_leader{namespace="argo",job="podsweep"}', values: 1x20}
      - {series: 'podsweep_stuck_workflows{namespace="argo",job="podsweep",workflow_namespace="ml",reason="Deadlock"}', values: 2x20}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: 'count by (alertname, workflow_namespace, reason) (ALERTS{alertstate="firing"})'
        exp_samples: [{labels: '{alertname="PodsweepWorkflowsStuck",workflow_namespace="ml",reason="Deadlock"}', value: 1}]

  - name: deletes reach the cap
    interval: 1m
    input_series:
      - {series: 'podsweep_leader{namespace="argo",job="podsweep"}', values: 1x90}
      - {series: 'podsweep_paused{namespace="argo",job="podsweep",work="cap"}', values: 0x4 1x85}
      - {series: 'podsweep_cap_reached{namespace="argo",job="podsweep",cap="shared",workflow_namespace="data"}', values: _x5 1x85}
      - {series: 'podsweep_cap_reached{namespace="argo",job="podsweep",cap="team",workflow_namespace="ml"}', values: _x5 1x85}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - {eval_time: 5m, expr: *firing, exp_samples: &capped [{labels: '{alertname="PodsweepCapReached"}', value: 1}, {labels: '{alertname="PodsweepTeamCapReached"}', value: 1}]}
      - {eval_time: 90m, expr: *firing, exp_samples: *capped}
    alert_rule_test:
      - eval_time: 5m
        alertname: PodsweepTeamCapReached
        exp_alerts:
          - exp_labels: {severity: warning, namespace: argo, job: podsweep, workflow_namespace: ml}
            exp_annotations:
              summary: The deletes that the team in ml has asked for have used up config.maxDeletes, and are paused.
              description: Ask the team. If they were meant, run podsweep resume --cap -n ml.
              runbook_url: &runbook https://github.com/podsweep/podsweep/blob/main/docs/operations.md#alerts

  - name: a pause and a dry run are forgotten
    interval: 1m
    input_series:
      - {series: 'podsweep_leader{namespace="argo",job="podsweep"}', values: 1x70}
      - {series: 'podsweep_paused{namespace="argo",job="podsweep",work="gc"}', values: 1x70}
      - {series: 'podsweep_observed_oldest_seconds{namespace="argo",job="podsweep",half="stop"}', values: 301+60x70}
    promql_expr_test:
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PodsweepPaused"}', value: 1}
          - {labels: '{alertname="PodsweepOnlyObserving"}', value: 1}

  - name: a watch is down and work is overdue
    interval: 1m
    input_series:
      - &leading {series: 'podsweep_leader{namespace="argo",job="podsweep"}', values: 1x30}
      - {series: 'podsweep_watch_up{namespace="argo",job="podsweep",resource="pods"}', values: 1x30}
      - {series: 'podsweep_watch_up{namespace="argo",job="podsweep",resource="workflows"}', values: 0x30}
      - {series: 'podsweep_queue_oldest_due_seconds{namespace="argo",job="podsweep",lane="api"}', values: 301x30}
      - {series: 'podsweep_queue_oldest_due_seconds{namespace="argo",job="podsweep",lane="exec"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PodsweepWatchDown"}', value: 1}
          - {labels: '{alertname="PodsweepCleanupLate"}', value: 1}

  - name: pods are stuck and deletion is paused
    interval: 1m
    input_series:
      - *leading
      - {series: 'podsweep_team_stuck_pods{namespace="argo",job="podsweep",workflow_namespace="data",reason="HeldByFinalizer"}', values: 3x30}
      - {series: 'podsweep_deletion_paused{namespace="argo",job="podsweep"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="PodsweepPodsStuck"}', value: 1}
          - {labels: '{alertname="PodsweepDeletionPaused"}', value: 1}
    alert_rule_test:
      - eval_time: 15m
        alertname: PodsweepPodsStuck
        exp_alerts:
          - exp_labels: {namespace: argo, job: podsweep, workflow_namespace: data, reason: HeldByFinalizer, severity: warning}
            exp_annotations:
              summary: Pods need a person (3 in data with reason HeldByFinalizer).
              description: Run podsweep status for the pods, the cause and the remedy.
              runbook_url: *runbook

  - name: execs keep stalling
    interval: 1m
    input_series:
      - *leading
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="upgrade",class="Retryable"}', values: 0+5x30}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="PodsweepExecsStalling"}', value: 1}]}

  - name: the queue of Argo 3.6 or later freezes after five minutes
    interval: 1m
    input_series:
      - *leading
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",pod="a",queue_name="pod_cleanup_queue"}', values: 1+1x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="a",worker_type="pod_cleanup_queue"}', values: 4x30}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="a",queue_name="pod_cleanup_queue"}', values: 0+10x5 50x24}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - {eval_time: 15m, expr: *firing, exp_samples: [{labels: '{alertname="ArgoPodCleanupFrozen"}', value: 1}]}

  - name: the queue of Argo 3.5 freezes after five minutes, while its other queue moves
    interval: 1m
    input_series:
      - *leading
      - {series: 'argo_workflows_queue_depth_count{namespace="argo",pod="a",queue_name="pod_cleanup_queue"}', values: 1+1x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="a",worker_type="pod_cleanup_queue"}', values: 4x30}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="a",queue_name="pod_cleanup_queue"}', values: 0+10x5 50x24}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="a",queue_name="workflow_queue"}', values: 0+10x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - {eval_time: 15m, expr: *firing, exp_samples: [{labels: '{alertname="ArgoPodCleanupFrozen"}', value: 1}]}

  - name: Argo has no cleanup workers, so its queue only grows
    interval: 1m
    input_series:
      - *leading
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",pod="v3.6",queue_name="pod_cleanup_queue"}', values: 1+1x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.6",worker_type="pod_cleanup_queue"}', values: 0x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.6",worker_type="workflow_queue"}', values: 8x30}
      - {series: 'argo_workflows_queue_depth_count{namespace="argo",pod="v3.5",queue_name="pod_cleanup_queue"}', values: 1+1x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.5",worker_type="pod_cleanup_queue"}', values: 0x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.5",worker_type="workflow_queue"}', values: 8x30}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="v3.5",queue_name="pod_cleanup_queue"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 30m, expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', exp_samples: []}

  - name: one of Argo's workers is held, and no work waits
    interval: 1m
    input_series:
      - *leading
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",pod="v3.6",queue_name="pod_cleanup_queue"}', values: 0x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.6",worker_type="pod_cleanup_queue"}', values: 1x30}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="v3.6",queue_name="pod_cleanup_queue"}', values: 50x30}
      - {series: 'argo_workflows_queue_depth_count{namespace="argo",pod="v3.5",queue_name="pod_cleanup_queue"}', values: 0x30}
      - {series: 'argo_workflows_workers_busy_count{namespace="argo",pod="v3.5",worker_type="pod_cleanup_queue"}', values: 1x30}
      - {series: 'argo_workflows_queue_latency_count{namespace="argo",pod="v3.5",queue_name="pod_cleanup_queue"}', values: 50x30}
    promql_expr_test:
      - {eval_time: 30m, expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', exp_samples: []}
