#!/usr/bin/env bash
# Scrapes a live stack with a real Prometheus. Each alert must fire under its fault, and clear after it.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# Unpacked and not installed, which would start a system service.
tools=$target/prometheus/usr/bin
if [ ! -x "$tools/promtool" ]; then
    quietly apt-get update
    (cd "$work" && quietly apt-get download prometheus)
    dpkg-deb --extract "$work"/prometheus_*.deb "$target/prometheus"
fi
quietly "$tools/promtool" check config docker/prometheus/prometheus.yml

SAGASHOP_MAX_UNSETTLED=60 start_stack --lab
scripts/prometheus-config.sh "$SAGASHOP_DATA_DIR" >"$work/prometheus.yml"
prometheus=127.0.0.1:$(free_port)
"$tools/prometheus" --config.file "$work/prometheus.yml" --storage.tsdb.path "$work/tsdb" \
    --web.listen-address "$prometheus" >"$work/prometheus.log" 2>&1 &
timeout 20m "$sagashop" load --forever --rate 8 --saga choreography &

query() { curl --silent --fail "$prometheus/api/v1/query" --data-urlencode "query=$1"; }
holds() { query "$1" | jq -e '.data.result != []'; }
fault() { quietly "$sagashop" fault "$@"; }

# Waits for these alerts, each NAME or NAME/JOB.
expect() {
    for alert; do
        local job='.*'
        [[ $alert == */* ]] && job=${alert#*/}
        eventually holds "ALERTS{alertname=\"${alert%/*}\", job=~\"$job\", alertstate=\"firing\"}"
        echo "${alert%/*}" >>"$work/fired"
    done
    say "$* fired"
}

expect_calm() {
    eventually holds 'absent(ALERTS) and on() sum(rate(sagashop_orders_total[10s])) > 0'
    say "orders flow, and no alert fires"
}

expect_calm
for url in $(stack '.service_urls[][]'); do
    # OpenTelemetry's conventions give that gauge a name that promtool dislikes.
    curl --silent "$url/metrics" | grep -v db_client_connection_count | "$tools/promtool" check metrics || fail "promtool finds fault with $url/metrics"
done

fault start slow-provider 1500 && expect ProviderSlow
fault stop && expect_calm

fault start failing-provider 50 && expect ProviderFailing
fault stop && expect_calm

fault start paused-consumer inventory && expect QueueNotConsumed/inventory OrdersRefused OrdersStuck
fault stop && expect_calm

fault start row-lock MUG && expect RowLocked/inventory
fault stop && expect_calm

fault start poison-message payment && expect MessagesParked/payment
fault stop
quietly operator /api/failed-messages/discard --json "$(operator /api/failed-messages/groups | jq '.items[0] | {cause}')"
expect_calm

frozen=$(stack '.pids.rabbitmq[0], .pids.orchestrator[0]')
xargs kill -STOP <<<"$frozen" && expect OutboxStuck/order ServiceDown/orchestrator
xargs kill -CONT <<<"$frozen" && expect_calm

untested=$(sed -n 's/.*- alert: //p' docker/prometheus/alerts.yml | grep -vxFf "$work/fired" || true)
[ -z "$untested" ] || fail "no fault was tried for: $untested"
say passed
