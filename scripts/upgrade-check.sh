#!/usr/bin/env bash
# Lets an earlier release write a data folder, kills its services under load, and opens the folder with this build.
#
#   upgrade-check.sh OLD_BINARY
old=$(realpath "${1:?give the path of the earlier sagashop}")
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
new=$sagashop

order() {
    operator /api/orders -H 'Prefer: wait=10' --json "{\"items\": [{\"sku\": \"MUG\", \"quantity\": 1}], $1}" | jq -r .id
}
settlement_is() { [ "$(operator "/api/orders/$1" | jq -r .settlement)" = "$2" ]; }
count() { operator "$1" | jq '.items | length'; }
all_are_settled() { [ "$(count '/api/orders?settlement=pending')" = 0 ]; }
stored() {
    operator "/api/orders/$settled/history" | jq '{items, orchestrator}'
    operator /api/failed-messages | jq '[.items[] | {id, service, type, cause, body}]'
}

say "writing with $("$old" --version)"
sagashop=$old start_stack --lab
settled=$(order '"payment_method": "pm_card_visa", "saga": "orchestration"')
owed=$(order '"payment_method": "pm_sandbox_refund_fails", "deadline_seconds": 2')
quietly "$old" fault start poison-message inventory
eventually settlement_is "$owed" needs_attention
quietly "$old" fault stop
sleep 2
failed=$(count /api/failed-messages)
((failed > 1)) || fail "no poison message is stored"
stored >"$work/before"

"$old" load --duration 60s --clients 200 --saga choreography,orchestration,parallel >/dev/null 2>&1 &
load=$!
sleep 5
quietly "$old" fault start paused-consumer orchestrator
sleep 1
in_flight=$(count '/api/orders?settlement=pending&limit=1000')
((in_flight > 0)) || fail "no saga is in flight"
# shellcheck disable=SC2046
kill -KILL "$load" $(stack '.pids | del(.postgres, .rabbitmq, .jaeger) | .[][]')
kill "$stack_pid"
wait "$stack_pid" || true

say "opening it with this build"
"$new" up --lab --port "$(free_port)" >"$work/up.log" 2>&1 &
eventually "$new" fault stop
eventually operator /readyz
stored | diff "$work/before" - || fail "a history or a failed message has changed"
quietly operator /api/failed-messages/retry --json "$(operator '/api/failed-messages?service=payment' | jq '.items[0] | {cause}')"
eventually settlement_is "$owed" "done"
eventually all_are_settled
"$new" audit
(($(count /api/failed-messages) == failed - 1)) || fail "more messages have failed"
say "$in_flight sagas that were in flight have settled"
