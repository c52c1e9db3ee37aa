#!/usr/bin/env bash
# Kills each container of the running Compose stack in turn, under rough load, and then audits it.
#
#   compose-chaos.sh [SERVICE...]    COMPOSE names the command, if it is not `docker compose`
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

read -ra compose <<<"${COMPOSE:-docker compose}"
victims=("$@")
((${#victims[@]})) || victims=(order inventory payment orchestrator provider web rabbitmq postgres)

is_ready() { "${compose[@]}" exec -T web sagashop health; }
is_ordering() { docker logs "$load" 2>&1 | grep "^Placing orders"; }

eventually is_ready
load=$("${compose[@]}" run --detach --no-deps load \
    load --mix rough --saga choreography,orchestration,parallel --skus 20 --rate 10 --duration 15m | tail -n 1)
trap 'docker rm --force "$load" >/dev/null; stop_jobs' EXIT
# Until then it stocks its products, which a kill would cut short.
eventually is_ordering

for victim in "${victims[@]}"; do
    say "killing $victim"
    quietly "${compose[@]}" kill "$victim"
    quietly "${compose[@]}" start "$victim"
    eventually is_ready
done

# On this signal the load stops, waits for every order to settle, and audits.
docker kill --signal TERM "$load" >/dev/null || say "the load had ended early"
status=$(docker wait "$load")
docker logs "$load"
[ "$status" = 0 ] || fail "the audit does not hold"
