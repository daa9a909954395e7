# Cases for `promtool test rules`. Each lists all the alerts that fire, so a rule that fires wrongly fails it too.
rule_files: [../../packaging/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a reboot, a workstation that is off, a node that is cut off and a preemption raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="skerry",instance="a"}', values: 1x30}
      - {series: 'up{job="skerry",instance="desk"}', values: 0x30}
      - {series: 'skerry_has_leader{instance="a"}', values: 1x28 0 1}
      - {series: 'skerry_has_leader{instance="b"}', values: 0x30}
      - {series: 'skerry_voters{instance="a"}', values: 3x30}
      - {series: 'skerry_failures_tolerated{instance="a"}', values: 1x20 0x9}
      - {series: 'skerry_node_info{instance="a",node="desk",state="off"}', values: 1x30}
      - {series: 'skerry_node_info{instance="a",node="n2",state="rebooting"}', values: 1x30}
      - {series: 'skerry_problems_by_kind{instance="a",kind="preemption"}', values: 1x30}
      - {series: 'skerry_problems_by_kind{instance="a",kind="config"}', values: 0x30}
      # Three nodes tell of one failure, of which the counters had many long ago.
      - {series: 'skerry_ended_jobs_total{instance="a",partition="main",state="NODE_FAIL"}', values: 90x20 91x9}
      - {series: 'skerry_ended_jobs_total{instance="b",partition="main",state="NODE_FAIL"}', values: 90x10 _x10 91x9}
      - {series: 'skerry_ended_jobs_total{instance="c",partition="main",state="NODE_FAIL"}', values: 90x20 91x9}
      - {series: 'skerry_elections_total{instance="a"}', values: 50x20 52x9}
      - {series: 'process_start_time_seconds{job="skerry",instance="a"}', values: 1x20 2x9}
      - {series: 'process_open_fds{job="skerry",instance="a"}', values: 30x30}
      - {series: 'process_max_fds{job="skerry",instance="a"}', values: 1024x30}
    promql_expr_test:
      - {eval_time: 30m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: a cluster of two has no voter to lose, and that is no news
    interval: 1m
    input_series:
      - {series: 'skerry_voters{instance="a"}', values: 1x30}
      - {series: 'skerry_failures_tolerated{instance="a"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 30m, expr: ALERTS, exp_samples: []}

  - name: each fault raises one alert, however many nodes tell of it
    interval: 1m
    input_series:
      - {series: 'up{job="skerry",instance="a"}', values: 0x90}
      - {series: 'up{job="skerry",instance="b"}', values: 0x90}
      - {series: 'skerry_has_leader{instance="a"}', values: 0x90}
      - {series: 'skerry_has_leader{instance="b"}', values: 0x90}
      - {series: 'skerry_voters{instance="a"}', values: 3x90}
      - {series: 'skerry_failures_tolerated{instance="a"}', values: 0x90}
      # The alert does not start over when a silent node is declared down.
      - {series: 'skerry_node_info{instance="a",node="n2",state="silent"}', values: _x80 1x7 stale}
      - {series: 'skerry_node_info{instance="a",node="n2",state="down"}', values: _x88 1x2}
      - {series: 'skerry_node_info{instance="a",node="n3",state="sick"}', values: 1x90}
      - {series: 'skerry_node_info{instance="b",node="n3",state="sick"}', values: 1x90}
      - {series: 'skerry_problems_by_kind{instance="a",kind="reboot"}', values: 1x90}
      - {series: 'skerry_problems_by_kind{instance="b",kind="reboot"}', values: 1x90}
      - {series: 'skerry_ended_jobs_total{instance="a",partition="main",state="NODE_FAIL"}', values: 0x60 2x29}
      - {series: 'skerry_ended_jobs_total{instance="a",partition="gpu",state="NODE_FAIL"}', values: 0x60 2x29}
      - {series: 'skerry_job_wait_seconds_bucket{instance="a",partition="gpu",le="86400"}', values: 0+1x90}
      - {series: 'skerry_job_wait_seconds_bucket{instance="a",partition="gpu",le="604800"}', values: 0+3x90}
      - {series: 'skerry_job_wait_seconds_bucket{instance="a",partition="gpu",le="+Inf"}', values: 0+3x90}
      - {series: 'skerry_job_gpu_idle_seconds{instance="a",node="n1",gpu="0",job_id="7"}', values: 0+60x90}
      - {series: 'skerry_job_gpu_idle_seconds{instance="a",node="n1",gpu="1",job_id="7"}', values: 0+60x90}
      - {series: 'skerry_elections_total{instance="a"}', values: 0+1x90}
      - {series: 'process_start_time_seconds{job="skerry",instance="a"}', values: 0+60x90}
      - {series: 'process_open_fds{job="skerry",instance="a"}', values: 1000x90}
      - {series: 'process_max_fds{job="skerry",instance="a"}', values: 1024x90}
    promql_expr_test:
      - eval_time: 90m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="SkerryUnreachable"}', value: 1}
          - {labels: '{alertname="SkerryHasNoLeader"}', value: 1}
          - {labels: '{alertname="SkerryCannotLoseAVoter"}', value: 1}
          - {labels: '{alertname="SkerryNodeIsDown"}', value: 1}
          - {labels: '{alertname="SkerryNodeIsSick"}', value: 1}
          - {labels: '{alertname="SkerryHasProblems"}', value: 1}
          - {labels: '{alertname="SkerryLosesJobsToNodes"}', value: 1}
          - {labels: '{alertname="SkerryJobsWaitLong"}', value: 1}
          - {labels: '{alertname="SkerryJobLeavesAGPUIdle"}', value: 1}
          - {labels: '{alertname="SkerryElectsOften"}', value: 1}
          - {labels: '{alertname="SkerryDaemonKeepsRestarting"}', value: 1}
          - {labels: '{alertname="SkerryDaemonRunsOutOfFiles"}', value: 1}
    alert_rule_test:
      - eval_time: 90m
        alertname: SkerryNodeIsDown
        exp_alerts:
          - exp_labels: {node: n2, severity: warning}
            exp_annotations: {summary: "n2 does not answer, or was set down."}
