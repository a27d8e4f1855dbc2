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
      - {series: 'podsweep_stuck_pods{namespace="argo",job="podsweep",reason="ActionFailing"}', values: _x10 1x13 stale}
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="command",class="Permanent"}', values: 0+50x60}
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="upgrade",class="Gone"}', values: 0+50x60}
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="dial",class="Retryable"}', values: 0x10 500x50}
      - {series: 'podsweep_deletion_paused{namespace="argo",job="podsweep"}', values: 0x60}
      - {series: 'podsweep_leader{namespace="other",job="podsweep"}', values: 0x60}
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",queue_name="pod_cleanup_queue"}', values: 900x60}
      - {series: 'argo_workflows_queue_longest_running{namespace="argo",queue_name="pod_cleanup_queue"}', values: 0+60x60}
      - {series: 'argo_workflows_queue_duration_count{namespace="argo",queue_name="pod_cleanup_queue"}', values: 0+600x60}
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
      - {series: 'podsweep_stuck_pods{namespace="argo",job="podsweep",reason="HeldByFinalizer"}', values: 3x30}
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
          - exp_labels: {namespace: argo, job: podsweep, reason: HeldByFinalizer, severity: warning}
            exp_annotations:
              summary: Pods need a person (3 with reason HeldByFinalizer).
              description: Run podsweep status for the pods, the cause and the remedy.

  - name: execs keep stalling
    interval: 1m
    input_series:
      - *leading
      - {series: 'podsweep_exec_failures_total{namespace="argo",job="podsweep",stage="upgrade",class="Retryable"}', values: 0+5x30}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="PodsweepExecsStalling"}', value: 1}]}

  - name: Argo's queue freezes, in one controller before it has finished anything
    interval: 1m
    input_series:
      - *leading
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",pod="old",queue_name="pod_cleanup_queue"}', values: 1+1x30}
      - {series: 'argo_workflows_queue_longest_running{namespace="argo",pod="old",queue_name="pod_cleanup_queue"}', values: 0+60x30}
      - {series: 'argo_workflows_queue_duration_count{namespace="argo",pod="old",queue_name="pod_cleanup_queue"}', values: 70x30}
      - {series: 'argo_workflows_queue_depth_gauge{namespace="argo",pod="new",queue_name="pod_cleanup_queue"}', values: 1+1x30}
      - {series: 'argo_workflows_queue_longest_running{namespace="argo",pod="new",queue_name="pod_cleanup_queue"}', values: 0+60x30}
    promql_expr_test:
      - {eval_time: 8m, expr: *firing, exp_samples: []}
      - {eval_time: 9m, expr: *firing, exp_samples: [{labels: '{alertname="ArgoPodCleanupFrozen"}', value: 2}]}
