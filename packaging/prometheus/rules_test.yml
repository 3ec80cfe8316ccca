# promtool test rules packaging/prometheus/rules_test.yml
rule_files: [rules.yml]

tests:
  - name: a fault alerts once it has lasted, through a change of severity, and a note never does
    interval: 1m
    input_series:
      - series: threadfit_finding{instance="n1",workload="train.py",rule="oversubscription",severity="warning"}
        values: 1x5 stale
      - series: threadfit_finding{instance="n1",workload="train.py",rule="oversubscription",severity="critical"}
        values: _x6 1x9 stale
      - series: threadfit_finding{instance="n1",workload="train.py",rule="spin-waste",severity="warning",confidence="try"}
        values: 1x60
      - series: threadfit_finding{instance="n1",workload="train.py",rule="idle-cores",severity="note"}
        values: 1x20
      - series: threadfit_workload_info{instance="n1",workload="train.py",user="trainer",slurm_job="7"}
        values: 1x20
      - series: threadfit_workload_recommendation_info{instance="n1",workload="train.py",set="OMP_NUM_THREADS=2",cpus="0-1"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: ThreadfitSlowWorkload}
      - eval_time: 11m
        alertname: ThreadfitSlowWorkload
        exp_alerts:
          - exp_labels:
              {instance: n1, workload: train.py, rule: oversubscription, user: trainer, slurm_job: "7", severity: warning}
            exp_annotations:
              summary: train.py of trainer on n1 is slowed by oversubscription
              description: Set OMP_NUM_THREADS=2. Run it on CPUs 0-1. `threadfit diagnose` on that node gives the evidence and the whole fix.
      - {eval_time: 17m, alertname: ThreadfitSlowWorkload}

  - name: waste is summed by user, job and node
    interval: 1m
    input_series:
      - {series: 'threadfit_user_wasted_seconds_total{instance="n1",user="trainer",account="physics"}', values: 0+360x40}
      - {series: 'threadfit_user_wasted_seconds_total{instance="n2",user="trainer",account="physics"}', values: 0+120x40}
      - {series: 'threadfit_user_wasted_seconds_total{instance="n2",user="guest"}', values: 0+60x40}
      - {series: 'threadfit_workload_wasted_cpus{instance="n1",workload="train.py"}', values: 6x40}
      - {series: 'threadfit_workload_wasted_cpus{instance="n2",workload="train.py"}', values: 2x40}
      - {series: 'threadfit_workload_info{instance="n1",workload="train.py",user="trainer",slurm_job="7"}', values: 1x40}
      - {series: 'threadfit_workload_info{instance="n2",workload="train.py",user="trainer",slurm_job="7"}', values: 1x40}
      - {series: 'threadfit_workload_info{instance="n2",workload="other"}', values: 1x40}
      - {series: 'threadfit_host_cpus{instance="n1"}', values: 8x40}
      - {series: 'threadfit_host_cpus{instance="n2"}', values: 8x40}
    promql_expr_test:
      - expr: user:threadfit_wasted_cpus:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'user:threadfit_wasted_cpus:rate5m{user="trainer"}', value: 8}
          - {labels: 'user:threadfit_wasted_cpus:rate5m{user="guest"}', value: 1}
      - expr: account:threadfit_wasted_cpus:rate5m
        eval_time: 10m
        exp_samples:
          - {labels: 'account:threadfit_wasted_cpus:rate5m{account="physics"}', value: 8}
      - expr: round(slurm_job:threadfit_wasted_cpus:rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{slurm_job="7",user="trainer"}', value: 8}
    alert_rule_test:
      - eval_time: 40m
        alertname: ThreadfitWastedNode
        exp_alerts:
          - exp_labels: {instance: n1, severity: critical}
            exp_annotations: {summary: 75% of the CPUs of n1 are wasted}

  - name: a job is not charged for its namesake's waste
    interval: 1m
    input_series:
      - {series: 'threadfit_workload_wasted_cpus{instance="n1",workload="train.py"}', values: 6x9 0x9}
      - {series: 'threadfit_workload_info{instance="n1",workload="train.py",user="first",slurm_job="7"}', values: 1x9 stale}
      - {series: 'threadfit_workload_info{instance="n1",workload="train.py",user="second",slurm_job="8"}', values: _x10 1x9}
    promql_expr_test:
      - expr: count by (user) (slurm_job:threadfit_wasted_cpus:rate5m > 0)
        eval_time: 12m
        exp_samples:
          - {labels: '{user="first"}', value: 1}

  - name: an idle GPU alerts only if a fault holds it back
    interval: 1m
    input_series:
      - {series: 'threadfit_workload_gpu_busy_ratio{instance="n1",workload="train.py",gpu="0"}', values: 0.25x40}
      - {series: 'threadfit_workload_gpu_busy_ratio{instance="n1",workload="serve.py",gpu="1"}', values: 0.25x40}
      - {series: 'threadfit_workload_info{instance="n1",workload="train.py",user="trainer"}', values: 1x40}
      - {series: 'threadfit_workload_info{instance="n1",workload="serve.py",user="trainer"}', values: 1x40}
      - {series: 'threadfit_finding{instance="n1",workload="train.py",rule="gpu-starved",severity="critical"}', values: 1x40}
    alert_rule_test:
      - eval_time: 35m
        alertname: ThreadfitGpuHeldBack
        exp_alerts:
          - exp_labels: {instance: n1, workload: train.py, user: trainer, severity: critical}
            exp_annotations:
              summary: train.py of trainer on n1 keeps its GPUs 25% busy
              description: "`threadfit diagnose` on that node gives the evidence and the whole fix."

  - name: only the daemon that is in trouble alerts
    interval: 1m
    input_series:
      - {series: 'up{job="threadfit",instance="bad"}', values: 0x20}
      - {series: 'up{job="threadfit",instance="good"}', values: 1x20}
      - {series: 'threadfit_sweeps_total{instance="bad"}', values: 9x20}
      - {series: 'threadfit_sweeps_total{instance="good"}', values: 0+12x20}
      - {series: 'threadfit_probe_available{instance="bad",probe="sampling"}', values: 0x20}
      - {series: 'threadfit_probe_available{instance="good",probe="counters"}', values: 0x20}
      - {series: 'threadfit_jobs_hidden{instance="bad"}', values: 1x20}
      - {series: 'threadfit_jobs_hidden{instance="good"}', values: 0x20}
      - {series: 'threadfit_config_last_reload_successful{instance="bad"}', values: 0x20}
      - {series: 'threadfit_config_last_reload_successful{instance="good"}', values: 1x20}
      - {series: 'threadfit_deliveries_total{instance="bad",target="webhook",result="failed"}', values: 0+1x20}
      - {series: 'threadfit_deliveries_total{instance="bad",target="webhook",result="sent"}', values: 5x20}
      - {series: 'threadfit_deliveries_total{instance="good",target="webhook",result="failed"}', values: 0+1x20}
      - {series: 'threadfit_deliveries_total{instance="good",target="webhook",result="sent"}', values: 0+9x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: ThreadfitDown
        exp_alerts:
          - exp_labels: {job: threadfit, instance: bad, severity: warning}
            exp_annotations: {summary: threadfit on bad cannot be scraped}
      - eval_time: 20m
        alertname: ThreadfitStalled
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: threadfit on bad has stopped sweeping}
      - eval_time: 20m
        alertname: ThreadfitCannotSample
        exp_alerts:
          - exp_labels: {instance: bad, probe: sampling, severity: warning}
            exp_annotations: {summary: threadfit on bad lacks the probe sampling; its log has the remedy}
      - eval_time: 20m
        alertname: ThreadfitJobsHidden
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: threadfit on bad hides its jobs; give it a password or set http.show_hidden_jobs}
      - eval_time: 20m
        alertname: ThreadfitReloadRefused
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations: {summary: threadfit on bad refused its new configuration; its log says why}
      - eval_time: 20m
        alertname: ThreadfitPushFailing
        exp_alerts:
          - exp_labels: {instance: bad, target: webhook, severity: warning}
            exp_annotations: {summary: threadfit on bad cannot deliver to its webhook}
