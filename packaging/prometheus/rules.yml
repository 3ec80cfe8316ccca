groups:
  - name: threadfit-records
    rules:
      # A job's name can pass to another user's job, so the owner is joined at each moment, and only then averaged.
      - record: workload:threadfit_wasted_cpus:rate5m
        expr: |
          sum_over_time((threadfit_workload_wasted_cpus
            * on (instance, workload) group_left (user, account, slurm_job, pod_namespace) threadfit_workload_info)[5m:15s]) / 20
      - record: slurm_job:threadfit_wasted_cpus:rate5m
        expr: sum by (slurm_job, user) (workload:threadfit_wasted_cpus:rate5m{slurm_job!=""})
      # These counters outlive the jobs.
      - record: user:threadfit_wasted_cpus:rate5m
        expr: sum by (user) (rate(threadfit_user_wasted_seconds_total[5m]))
      - record: account:threadfit_wasted_cpus:rate5m
        expr: sum by (account) (rate(threadfit_user_wasted_seconds_total{account!=""}[5m]))
      - record: instance:threadfit_wasted_cpus:rate5m
        expr: sum by (instance) (rate(threadfit_user_wasted_seconds_total[5m]))
      - record: user:threadfit_idle_cpus:rate5m
        expr: sum by (user) (rate(threadfit_user_idle_seconds_total[5m]))
      - record: account:threadfit_idle_cpus:rate5m
        expr: sum by (account) (rate(threadfit_user_idle_seconds_total{account!=""}[5m]))

  - name: threadfit-alerts
    rules:
      # Severity is summed away, so that a finding which wavers between two stays one alert.
      - alert: ThreadfitSlowWorkload
        expr: |
          max by (instance, workload, rule) (threadfit_finding{severity!="note", confidence!="try"})
            * on (instance, workload) group_left (user, account, slurm_job, pod_namespace, pod_name) threadfit_workload_info
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload }}{{ with $labels.user }} of {{ . }}{{ end }} on {{ $labels.instance }} is slowed by {{ $labels.rule }}"
          description: &fix >-
            {{ range printf "threadfit_workload_recommendation_info{instance=%q,workload=%q}" $labels.instance $labels.workload | query -}}
            {{ with .Labels.set }}Set {{ . }}. {{ end -}}
            {{ with .Labels.unset }}Unset {{ . }}. {{ end -}}
            {{ with .Labels.cpus }}Run it on CPUs {{ . }}. {{ end -}}
            {{ end }}`threadfit diagnose` on that node gives the evidence and the whole fix.
      - alert: ThreadfitWastedNode
        expr: instance:threadfit_wasted_cpus:rate5m / on (instance) threadfit_host_cpus > 0.5
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the CPUs of {{ $labels.instance }} are wasted"
      - alert: ThreadfitGpuHeldBack
        expr: |
          avg by (instance, workload) (avg_over_time(threadfit_workload_gpu_busy_ratio[5m]))
            * on (instance, workload) group_left (user, account, slurm_job, pod_namespace, pod_name) threadfit_workload_info < 0.5
            and on (instance, workload) threadfit_finding{severity!="note", confidence!="try"}
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.workload }}{{ with $labels.user }} of {{ . }}{{ end }} on {{ $labels.instance }} keeps its GPUs {{ $value | humanizePercentage }} busy"
          description: *fix
      - alert: ThreadfitDown
        expr: up{job="threadfit"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "threadfit on {{ $labels.instance }} cannot be scraped"
      # This also finds the group that a crashed host leaves in a Pushgateway.
      - alert: ThreadfitStalled
        expr: changes(threadfit_sweeps_total[10m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "threadfit on {{ $labels.instance }} has stopped sweeping"
      - alert: ThreadfitCannotSample
        expr: threadfit_probe_available{probe=~"sampling|other-users|gpu"} == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "threadfit on {{ $labels.instance }} lacks the probe {{ $labels.probe }}; its log has the remedy"
      # Otherwise no alert about a job could fire, and the node would look healthy.
      - alert: ThreadfitJobsHidden
        expr: threadfit_jobs_hidden == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "threadfit on {{ $labels.instance }} hides its jobs; give it a password or set http.show_hidden_jobs"
      - alert: ThreadfitReloadRefused
        expr: threadfit_config_last_reload_successful == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "threadfit on {{ $labels.instance }} refused its new configuration; its log says why"
      - alert: ThreadfitPushFailing
        expr: |
          sum by (instance, target) (increase(threadfit_deliveries_total{result="failed"}[10m])) > 0
            unless sum by (instance, target) (increase(threadfit_deliveries_total{result="sent"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "threadfit on {{ $labels.instance }} cannot deliver to its {{ $labels.target }}"
