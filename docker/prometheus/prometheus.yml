global:
  # Much shorter than in production, so that a practice fault shows within seconds.
  scrape_interval: 2s
  evaluation_interval: 2s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: sagashop
    # Each name resolves to all of that service's replicas.
    dns_sd_configs:
      - names: [web, order, inventory, payment, orchestrator, provider]
        type: A
        port: 8080
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: job
