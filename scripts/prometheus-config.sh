#!/usr/bin/env bash
# Prints a Prometheus configuration, with our alerts, for the stack that `sagashop up` runs in DIR.
set -euo pipefail
stack_file=${1:?usage: prometheus-config.sh DIR}/stack.json
rules=$(cd "$(dirname "$0")/../docker/prometheus" && pwd)/alerts.yml

# JSON is YAML.
jq --arg rules "$rules" '{
    global: {scrape_interval: "2s", evaluation_interval: "2s"},
    rule_files: [$rules],
    scrape_configs: [.service_urls | to_entries[] | {job_name: .key, static_configs: [{targets: .value | map(ltrimstr("http://"))}]}]
}' "$stack_file"
