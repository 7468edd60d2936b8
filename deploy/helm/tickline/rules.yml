groups:
  - name: tickline
    rules:
      - alert: TicklineRunOverdue
        expr: max by (line, waiting_for) (tickline_oldest_overdue_seconds) > 30
        for: 15s
        labels:
          severity: critical
        annotations:
          summary: "A run of line {{ $labels.line }} is {{ $value | humanizeDuration }} overdue, waiting for the {{ $labels.waiting_for }}"
          description: "Start or add the processes that it waits for, and read their logs."

      - alert: TicklineRunsLate
        expr: histogram_quantile(0.99, sum by (line, le) (rate(tickline_run_lateness_seconds_bucket[5m]))) > 5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One run in a hundred of line {{ $labels.line }} starts over {{ $value | humanizeDuration }} late"
          description: "If the queue wait is as long, add workers. Otherwise look at limits, overlap and MySQL."

      - alert: TicklineRunsFailed
        # A series that is new has no increase yet, so its whole value counts.
        expr: |-
          sum by (line) (
            (tickline_runs_ended_total{state="failed"} unless tickline_runs_ended_total{state="failed"} offset 10m)
            or increase(tickline_runs_ended_total{state="failed"}[10m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "Runs of line {{ $labels.line }} have failed for good"
          description: "Read their errors in tickline_run_history, mend the cause, and retry them."

      - alert: TicklineLineHasNoWorker
        expr: |-
          max by (line) (tickline_workers{state="online"}) == 0
          and on (line) max by (line) (max_over_time(tickline_workers{state="online"}[1d])) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Line {{ $labels.line }} had workers, and has none now"
          description: "Start one before its next run is due."

      - alert: TicklineWorkerLost
        expr: sum by (line) (increase(tickline_workers_lost_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A worker of line {{ $labels.line }} went silent without leaving"
          description: "Its runs have gone to others. Look for a crash, a memory limit or a cut network."

      - alert: TicklineTrackerBehind
        expr: max by (line) (tickline_consumer_lag{consumer="tracker"}) > 1000
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} reports of line {{ $labels.line }} are not yet recorded"
          description: "Results, retries and workflows wait for the tracker. Check that one runs, and that MySQL keeps up."

      - alert: TicklineClockDrift
        expr: abs(tickline_clock_offset_seconds) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value }} s off the database's"
          description: "Check NTP on both machines."

      - alert: TicklineWorkerClockDrift
        expr: max by (line) (tickline_worker_clock_offset_seconds) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A worker of line {{ $labels.line }} is {{ $value }} s off the database's clock"
          description: "Find it in tickline_workers, and check NTP there."

      - alert: TicklineUndecodableRecords
        expr: sum(increase(tickline_records_undecodable_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Records that could not be read were set aside"
          description: "See tickline_undecodable_records, and find who writes to Tickline's topics."

      - alert: TicklineProcessDown
        expr: up{job="tickline"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: "Read its log, and start it again."

      - alert: TicklineNoDispatcher
        expr: absent(tickline_timer_depth)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "No dispatcher reports, so nothing is released"
          description: "Start tickline serve --role dispatcher, or have Prometheus scrape it."

      - alert: TicklineJobMetricsCapped
        expr: max(tickline_job_metrics_capped) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 500 jobs have opted into metrics, so some are not exported"
          description: "Rules about those jobs cannot fire. Turn metrics off for jobs that need none, or give them a deadline."

      - alert: TicklineBlind
        expr: absent(tickline_oldest_overdue_seconds)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No process can tell whether runs are overdue"
          description: "Either none runs, or none reaches MySQL, or there is no line yet. Ask /readyz."
