# Alert rules for Prometheus. They expect the nodes to be scraped under the job name "skerry".
# Every node gives the whole cluster's metrics, so most rules take the maximum over the nodes that answer.
groups:
  - name: skerry
    rules:
      - alert: SkerryUnreachable
        expr: max without (instance) (up{job="skerry"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node gives its metrics. See `systemctl status skerry` on them.

      - alert: SkerryHasNoLeader
        expr: max without (instance) (skerry_has_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The cluster has no leader, so no job is accepted or started. `skerry status` says what is missing.

      - alert: SkerryCannotLoseAVoter
        expr: max without (instance) (skerry_failures_tolerated) == 0 and max without (instance) (skerry_voters) >= 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The cluster stops if one more voter fails. `skerry status` names those that are absent.

      - alert: SkerryNodeIsDown
        expr: max without (instance, island, state, version) (skerry_node_info{state=~"silent|down"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} does not answer, or was set down."

      - alert: SkerryNodeIsSick
        expr: max without (instance, island, state, version) (skerry_node_info{state="sick"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} fails its health checks. `sinfo -R` says why."

      # The kinds that are left out have rules of their own, or are ordinary work.
      - alert: SkerryHasProblems
        expr: max without (instance) (skerry_problems_by_kind{kind!~"leader|node_down|node_sick|preemption"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "`skerry status` lists problems of the kind {{ $labels.kind }}, with their remedies."

      - alert: SkerryLosesJobsToNodes
        expr: >-
          sum without (partition, state) (
            max without (instance) (increase(skerry_ended_jobs_total{state="NODE_FAIL"}[1h]))
          ) >= 3
        labels: {severity: warning}
        annotations:
          summary: Several jobs have failed with their nodes within an hour. `sacct -aD -s NODE_FAIL -S now-1hour` lists them.

      - alert: SkerryJobsWaitLong
        expr: histogram_quantile(0.5, max without (instance) (rate(skerry_job_wait_seconds_bucket[6h]))) > 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Most jobs that start in partition {{ $labels.partition }} have waited for more than a day.

      - alert: SkerryJobLeavesAGPUIdle
        expr: max without (instance, gpu, model) (skerry_job_gpu_idle_seconds) > 3600
        labels: {severity: info}
        annotations:
          summary: Job {{ $labels.job_id }} has left a GPU of {{ $labels.node }} idle for more than an hour.

      - alert: SkerryElectsOften
        expr: max without (instance) (increase(skerry_elections_total[1h])) > 10
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing. Look at the voters' network, disks and load.

      - alert: SkerryDaemonKeepsRestarting
        expr: changes(process_start_time_seconds{job="skerry"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The daemon at {{ $labels.instance }} keeps restarting. See `journalctl -u skerry` there.

      - alert: SkerryDaemonRunsOutOfFiles
        expr: process_open_fds{job="skerry"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The daemon at {{ $labels.instance }} has nearly as many files open as it may.
