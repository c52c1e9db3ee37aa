#!/usr/bin/env bash
# Measures the release build through the public port, with default settings. docs/performance.md has the results.
#
#   benchmark.sh [PART...]    of: idle, curve, styles, replicas, steady, overload, provider, subscriber, large,
#                                 library, relay, textbook, million, outbox
SAGASHOP_BINARY=${SAGASHOP_BINARY:-${CARGO_TARGET_DIR:-target}/release/sagashop}
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

row() { printf '%-44s %s\n' "$1" "$2"; }
result() { jq -r "$1" "$work/load.json"; }

# measure LABEL ARGUMENTS...: one run of `sagashop load`, whose audit must hold.
measure() {
    "$sagashop" load --json "${@:2}" >"$work/load.json" || fail "$1: $(result '.audit.violations[:3]')"
    row "$1" "$(result '"\(.decided_per_second | round)/s  p50 \(.latency_ms.p50) ms  p99 \(.latency_ms.p99) ms  "
        + "refused \(.refused)  missed \(.missed_deadline)  drained in \(.drain_seconds * 10 | round / 10) s"')"
}

# A fresh stack, warmed up. It sets $capacity, in orders a second.
fresh() {
    [ -z "${stack_pid:-}" ] || stop_stack
    start_stack "$@"
    "$sagashop" load --json --clients 512 --duration 4s >"$work/load.json"
    capacity=$(result '.decided_per_second | round')
}

family() { for pid; do echo "$pid" && pgrep --parent "$pid" | while read -r child; do family "$child"; done; done; }
pss_mb() { for pid; do cat "/proc/$pid/smaps_rollup" 2>/dev/null || true; done | awk '/^Pss:/ { kb += $2 } END { printf "%d", kb / 1024 }'; }
services() { stack '.pids | del(.postgres, .rabbitmq, .jaeger) | .[][]'; }
cpu_ticks() { for pid in $(services); do cat "/proc/$pid/stat"; done | awk '{ ticks += $14 + $15 } END { print ticks }'; }
memory() { for name in order inventory payment orchestrator provider web; do printf '%s %s  ' "$name" "$(pss_mb "$(stack ".pids.${name}[0]")")"; done; }
sql() { psql --no-psqlrc --quiet --tuples-only --no-align "$(stack ".database_urls.$1")" --command "$2"; }
median_ms() { for _ in $(seq 9); do operator "$@" -o /dev/null -w '%{time_total}\n'; done | jq -s 'sort[4] * 10000 | round / 10'; }

part_idle() {
    [ -z "${stack_pid:-}" ] || stop_stack
    start_stack
    sleep 12
    local before
    before=$(cpu_ticks)
    sleep 10
    row "idle: our services, % of a core" "$(jq -n "($(cpu_ticks) - $before) / 10")"
    # shellcheck disable=SC2046
    row "idle: the whole stack, PSS in MB" "$(pss_mb $(family "$stack_pid"))"
}

part_curve() {
    fresh
    for clients in 1 8 64; do measure "$clients clients" --clients "$clients"; done
    local before
    before=$(sql order 'SELECT pg_current_wal_lsn()')
    measure "512 clients" --clients 512
    row "WAL for each order, kB" "$(sql order "SELECT round((pg_current_wal_lsn() - '$before') / 1000 / $(result .decided), 1)")"
    row "PSS in MB" "$(memory)"
}

part_styles() {
    fresh
    for saga in choreography orchestration parallel; do measure "$saga, 512 clients" --clients 512 --saga "$saga"; done
    measure "every order on one SKU" --clients 512 --skus 1
}

part_replicas() {
    for replicas in 1 2; do
        fresh --replicas "$replicas"
        measure "$replicas of each service, 512 clients" --clients 512
        measure "$replicas of each service, one client" --clients 1 --duration 3s
    done
}

part_steady() {
    fresh
    measure "open loop, 1,000/s" --rate 1000
}

part_overload() {
    fresh
    measure "closed loop" --clients 512
    capacity=$(result '.decided_per_second | round')
    (sleep 14 && row "PSS in MB under overload" "$(memory)") &
    measure "open loop, three times $capacity/s" --rate $((capacity * 3)) --duration 15s
    wait $!
    row "a refusal takes" "$(result '"p50 \(.refusal_latency_ms.p50) ms  p99 \(.refusal_latency_ms.p99) ms"')"
}

part_provider() {
    fresh --lab
    # Far more slow cards in progress than there are workers or connections.
    for _ in $(seq 500); do echo "url=$(stack .url)/api/orders"; done |
        curl --silent --config - --json '{"items": [{"sku": "STICKERS", "quantity": 1}], "payment_method": "pm_sandbox_slow"}' >/dev/null
    row "a good card behind 500 slow ones, ms" "$(operator /api/orders -o /dev/null -w '%{time_total}' -H 'Prefer: wait=10' \
        --json '{"items": [{"sku": "MUG", "quantity": 1}], "payment_method": "pm_card_visa"}' | jq '. * 1000 | round')"
    quietly "$sagashop" fault start slow-provider 300
    (sleep 12 && quietly "$sagashop" fault stop) &
    measure "provider answering in 300 ms, 1,500 clients" --clients 1500
    wait $!
}

part_subscriber() {
    fresh
    measure "no outside subscriber" --clients 512
    need_python pika
    python examples/subscriber.py "$(stack .amqp_url)" >/dev/null 2>"$work/subscriber.log" &
    local subscriber=$!
    eventually grep listening "$work/subscriber.log"
    measure "one that takes every event" --clients 512
    kill "$subscriber"
}

part_large() {
    fresh
    for lines in 1 100; do
        jq --null-input "{items: [range($lines) | {sku: \"ZZ-LOAD-\(10001 + . | tostring[1:])\", quantity: 1}], payment_method: \"pm_card_visa\"}" >"$work/order.json"
        row "an order of $lines lines, median ms" "$(median_ms /api/orders -H 'Prefer: wait=10' --json "@$work/order.json")"
    done
}

part_library() {
    quietly cargo build --release --example speed
    fresh
    DATABASE_URL=$(stack .database_urls.orchestrator) AMQP_URL=$(stack .amqp_url) "$target/release/examples/speed"
}

part_relay() {
    for relay in handover cdc; do
        SAGASHOP_RELAY=$relay fresh
        measure "relay by $relay, 512 clients" --clients 512
        measure "relay by $relay, one client" --clients 1 --duration 3s
    done
}

part_textbook() {
    SAGASHOP_MAX_BATCH=1 SAGASHOP_WORKERS=12 fresh
    measure "batch size 1, 12 workers, 64 clients" --clients 64
}

part_million() {
    fresh
    measure "nearly empty" --clients 512 --duration 15s
    measure "filling to a million" --clients 512 --orders 1000000
    need /usr/bin/time:time
    row "audit" "$(/usr/bin/time -f '%e s, %M kB at most' "$sagashop" audit 2>&1 | xargs)"
    measure "a million stored" --clients 512 --duration 15s
    local old
    old=$(sql order 'SELECT id FROM orders ORDER BY id OFFSET 500000 LIMIT 1')
    for path in orders "orders?after=$old" orders?status={pending,cancelled} orders?settlement={pending,done,needs_attention} \
        "orders/$old" "orders/$old/history" products products?q=load products/MUG stock stock/MUG reservations payments \
        failed-messages failed-messages/groups status throughput; do
        row "GET /api/${path/$old/ID}, median ms" "$(median_ms "/api/$path")"
    done
    for path in "" "orders/$old" operations/live operations/products/live; do
        row "the page /${path/$old/ID}, median ms" "$(median_ms "/$path")"
    done
}

part_outbox() {
    fresh --lab
    # Their subscriber is paused, so that the relay is measured alone.
    quietly "$sagashop" fault start paused-consumer web
    sql inventory "INSERT INTO sagabus.outbox
        SELECT id, now(), json_build_object('specversion', '1.0', 'id', id, 'source', 'inventory', 'type', 'StockChanged',
                                            'data', json_build_object('levels', '[]'::json)), 'inventory'
        FROM (SELECT uuidv7() AS id FROM generate_series(1, 1000000)) AS ids"
    local left=1000000 before
    while ((left > 0)); do
        sleep 2
        before=$left left=$(sql inventory 'SELECT count(*) FROM sagabus.outbox')
        row "outbox: $left rows left" "$(((before - left) / 2))/s  inventory $(pss_mb "$(stack '.pids.inventory[0]')") MB"
    done
}

need psql:postgresql-client pgrep:procps
parts=("$@")
((${#parts[@]})) || parts=(idle curve styles replicas steady overload provider subscriber large library relay textbook million outbox)
for part in "${parts[@]}"; do "part_$part"; done
