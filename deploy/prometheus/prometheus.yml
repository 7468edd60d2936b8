global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # By DNS, so that every replica of a service is found.
  - job_name: tickline
    dns_sd_configs:
      - names: [scanner, dispatcher, tracker, admin, worker]
        type: A
        port: 8080
        refresh_interval: 30s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: role

  # Docker takes a stopped container out of DNS, so its target above vanishes before TicklineProcessDown can fire. These
  # targets stay. Only their `up` is kept, since the rest would be counted twice.
  - job_name: tickline-services
    static_configs:
      - targets: ["scanner:8080", "dispatcher:8080", "tracker:8080", "admin:8080", "worker:8080"]
        labels:
          job: tickline
    metric_relabel_configs:
      - action: drop
        source_labels: [__name__]

  # Workers that export by OTLP.
  - job_name: otel-collector
    honor_labels: true
    static_configs:
      - targets: ["otel-collector:8889"]
