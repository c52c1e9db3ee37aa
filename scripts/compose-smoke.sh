#!/usr/bin/env bash
# Runs the real Dockerfile and docker-compose.yml: up from nothing, an order, its trace, down, up, the order again.
# Then the load and Prometheus profiles, and containers killed under load.
#
#   compose-smoke.sh             on stand-in images, with docker-compose and with current Compose (needs root)
#   compose-smoke.sh --official  on the official images, with `docker compose`
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sagashop/compose-smoke
export COMPOSE_PROJECT_NAME=sagashop-smoke-$$
compose=()
# The containers to kill under load. None named means all of them.
victims=()

compose() { "${compose[@]}" --file docker-compose.yml --env-file "$cache/empty.env" "$@"; }
get() { curl --silent --fail --noproxy '*' --max-time 10 "$@"; }

choose_free_ports() {
    for name in SAGASHOP_PORT JAEGER_PORT RABBITMQ_PORT RABBITMQ_UI_PORT PROMETHEUS_PORT; do export "$name=$(free_port)"; done
}

use_stand_ins() {
    need debootstrap docker-compose
    command -v micromamba >/dev/null || fail "the stand-in images need micromamba"
    [ -x "$cache/compose/bin/docker-compose" ] ||
        quietly micromamba create --yes --prefix "$cache/compose" --channel conda-forge docker-compose

    # BuildKit would look for the stand-ins in a registry.
    export DOCKER_BUILDKIT=0
    say "building the stand-in images"
    quietly scripts/stand-ins/build.sh
    for name in base rust postgres rabbitmq jaeger prometheus; do export "${name^^}_IMAGE=sagashop-stand-in/$name"; done

    # Built here, on the host's network, so that Compose finds every step in the cache.
    # The first tag keeps the compiled dependencies for the next run.
    say "building our image"
    local build=(docker build --force-rm --network host --build-arg RUST_IMAGE --build-arg BASE_IMAGE)
    quietly "${build[@]}" --target dependencies --tag sagashop-stand-in/dependencies .
    quietly "${build[@]}" --tag "$COMPOSE_PROJECT_NAME" .
}

all_healthy() {
    local states
    states=$(compose ps --quiet | xargs docker inspect --format '{{.State.Health.Status}}' | sort -u)
    [ "$states" = healthy ]
}

order_is_settled() {
    get "http://127.0.0.1:$SAGASHOP_PORT/api/orders/$1" | jq -e '.status == "confirmed" and .settlement == "done"'
}

trace_crosses_the_services() {
    get "http://127.0.0.1:$JAEGER_PORT/api/traces/$1" |
        jq -e '["order", "inventory", "payment"] - [.data[0].processes[].serviceName] == []'
}

# Prints the id of the order that it placed, once that is settled and traced.
place_order() {
    local order
    order=$(compose exec -T web sagashop order --json | jq -e .order) || fail "sagashop order"
    eventually order_is_settled "$(jq -r .id <<<"$order")"
    eventually trace_crosses_the_services "$(jq -r .trace_id <<<"$order")"
    jq -r .id <<<"$order"
}

smoke_test() {
    compose=("$@")
    say "Compose $(compose version --short): up from nothing"
    quietly compose up --detach --build
    eventually all_healthy
    [ "$(compose exec -T web id -u)" != 0 ] || fail "our services run as root"
    eventually get --user "sagashop:${RABBITMQ_PASSWORD:-sagashop}" "http://127.0.0.1:$RABBITMQ_UI_PORT/api/whoami"
    local order token
    order=$(place_order)
    token=$(compose exec -T web sagashop token)

    say "order $order is confirmed and traced; down, and up with replicas"
    quietly compose down
    quietly compose up --detach --scale order=2 --scale inventory=2 --scale payment=2 --scale orchestrator=2
    eventually all_healthy
    order_is_settled "$order" >/dev/null || fail "the order did not outlast the containers"
    [ "$(compose exec -T web sagashop token)" = "$token" ] || fail "the operator token changed"
    place_order >/dev/null

    say "everyday load, and Prometheus"
    quietly compose --profile load --profile prometheus up --detach --no-deps load prometheus
    eventually prometheus_finds 'count(up == 1) == 10 and sum(sagashop_orders_total) > 10'
    COMPOSE="${compose[*]} --file docker-compose.yml --env-file $cache/empty.env" scripts/compose-chaos.sh "${victims[@]}"
    take_down
}

prometheus_finds() {
    get "http://127.0.0.1:$PROMETHEUS_PORT/api/v1/query" --data-urlencode "query=$1" | jq -e '.data.result != []'
}

take_down() { compose --profile load --profile prometheus down --volumes >/dev/null 2>&1; }

clean_up() {
    local status=$?
    if ((${#compose[@]})); then
        # Little, so that the cause above it stays in sight.
        ((status == 0)) || compose logs --no-color | grep -iE 'error"|\[error]|fatal|panic|sagashop:' | tail -n 15 >&2 || true
        take_down || true
    fi
    docker images --format '{{.Repository}}' | grep -E "^$COMPOSE_PROJECT_NAME([-_]|$)" | xargs -r docker rmi >/dev/null || true
    docker image prune --force --filter label=sagashop.stand-in >/dev/null
    stop_jobs
}

docker info >/dev/null || fail "no Docker engine answers"
mkdir -p "$cache"
# In place of the developer's own .env.
touch "$cache/empty.env"
# One run at a time, since cleaning up removes another run's unfinished layers.
exec 9>"$cache/lock" && flock 9
trap clean_up EXIT
need curl jq
choose_free_ports

if [ "${1:-}" = --official ]; then
    smoke_test docker compose
else
    use_stand_ins
    victims=(payment) && smoke_test docker-compose
    victims=() && smoke_test "$cache/compose/bin/docker-compose"
fi
say "passed"
