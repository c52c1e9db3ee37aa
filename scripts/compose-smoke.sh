#!/usr/bin/env bash
# Runs the real Dockerfile and docker-compose.yml: up from nothing, an order, its trace, down, up, the order again.
#
#   compose-smoke.sh             on stand-in images, with docker-compose and with current Compose (needs root)
#   compose-smoke.sh --official  on the official images, with `docker compose`
set -euo pipefail
cd "$(dirname "$0")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sagashop/compose-smoke
export COMPOSE_PROJECT_NAME=sagashop-smoke-$$
compose=()

say() { echo "compose-smoke: $*"; }
fail() { say "FAILED: $*" >&2 && exit 1; }
compose() { "${compose[@]}" --file docker-compose.yml --env-file "$cache/empty.env" "$@"; }
get() { curl --silent --fail --noproxy '*' --max-time 10 "$@"; }

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$cache/step.log" 2>&1 || { tail -n 60 "$cache/step.log" >&2 && fail "$*"; }
}

eventually() {
    local deadline=$((SECONDS + 120))
    until "$@" >/dev/null; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        sleep 1
    done
}

need() {
    for program; do
        command -v "$program" >/dev/null || { quietly apt-get update && quietly apt-get install -y "$program"; }
    done
}

choose_free_ports() {
    local port=$((20000 + RANDOM % 10000))
    for name in SAGASHOP_PORT JAEGER_PORT RABBITMQ_PORT RABBITMQ_UI_PORT; do
        while (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
        export "$name=$((port++))"
    done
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
    for name in base rust postgres rabbitmq jaeger; do export "${name^^}_IMAGE=sagashop-stand-in/$name"; done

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
    quietly compose down --volumes
}

clean_up() {
    local status=$?
    if ((${#compose[@]})); then
        ((status == 0)) || compose logs --tail 30 >&2 || true
        compose down --volumes >/dev/null 2>&1 || true
    fi
    docker images --format '{{.Repository}}' | grep -E "^$COMPOSE_PROJECT_NAME([-_]|$)" | xargs -r docker rmi >/dev/null || true
    docker image prune --force --filter label=sagashop.stand-in >/dev/null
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
    smoke_test docker-compose
    smoke_test "$cache/compose/bin/docker-compose"
fi
say "passed"
