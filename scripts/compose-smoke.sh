#!/usr/bin/env bash
# Types what a new user types, in fresh clones of HEAD: a plain `up`, and the README's order.
# Then it changes the settings on the same volumes, starts the profiles, and kills containers under load.
#
#   compose-smoke.sh             on stand-in images, with `docker-compose` and `docker compose` (needs root)
#   compose-smoke.sh --official  on the official images, with `docker compose`
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

repo=$PWD
cache=${XDG_CACHE_HOME:-$HOME/.cache}/sagashop/compose-smoke
# The Compose command in use, the variables that the user has set, and the tags to remove at the end.
compose=() settings=() tags=()

as_user() { env -i PATH="$PATH" HOME="$HOME" DOCKER_HOST="$DOCKER_HOST" DOCKER_CONFIG="$DOCKER_CONFIG" "${settings[@]}" "$@"; }
compose() { as_user "${compose[@]}" "$@"; }
get() { curl --silent --fail --noproxy '*' --max-time 15 "$@"; }
sql() { compose exec -T postgres psql --username=postgres --no-align --tuples-only --command="$1"; }

# The same engine and plugins, with a client configuration that we may change.
isolate_client() {
    DOCKER_HOST=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
    mkdir -p "$work/docker/cli-plugins"
    cp -rs "${DOCKER_CONFIG:-$HOME/.docker}/cli-plugins" "$work/docker" 2>/dev/null || true
    export DOCKER_HOST DOCKER_CONFIG=$work/docker
}

use_stand_ins() {
    need debootstrap docker-compose
    command -v micromamba >/dev/null || fail "the stand-in images need micromamba"
    [ -x "$cache/compose/bin/docker-compose" ] ||
        quietly micromamba create --yes --prefix "$cache/compose" --channel conda-forge docker-compose
    ln -sf "$cache/compose/bin/docker-compose" "$DOCKER_CONFIG/cli-plugins/"

    say "building the stand-in images"
    quietly scripts/stand-ins/build.sh
    local name official
    while read -r name official; do
        claim_tag "$official"
        docker tag "sagashop-stand-in/${name,,}" "$official"
    done < <(sed -nE 's/.*\$\{([A-Z]+)_IMAGE:-(.*)\}/\1 \2/p' docker-compose.yml)
    claim_tag localhost/sagashop:latest
}

# Takes a tag that is free, or that an interrupted run has left behind.
claim_tag() {
    local label
    if label=$(docker image inspect --format '{{index .Config.Labels "sagashop.stand-in"}}' "$1" 2>/dev/null); then
        [ "$label" = true ] || fail "this engine has the real $1; use --official"
        docker rmi "$1" >/dev/null
    fi
    tags+=("$1")
}

# clone UMASK [GIT OPTION...]
clone() {
    local dir=$work/sagashop-smoke-$$-$1
    (umask "$1" && git clone --quiet "${@:2}" "$repo" "$dir" 2>/dev/null) || fail "git clone"
    cd "$dir"
    tags+=("localhost/sagashop:${dir##*/}")
}

all_healthy() {
    local states
    states=$(compose ps --quiet | xargs docker inspect --format '{{with .State.Health}}{{.Status}}{{end}}' | sort -u | xargs)
    [ "$states" = healthy ] && get http://127.0.0.1:8080/readyz
}

order_is_settled() { get "http://127.0.0.1:8080/api/orders/$1" | jq -e '.status == "confirmed" and .settlement == "done"'; }

trace_crosses_the_services() {
    get "${1/\/trace\//\/api\/traces\/}" | jq -e '["order", "inventory", "payment"] - [.data[0].processes[].serviceName] == []'
}

# Places the README's order, and follows the link to its trace. Sets $order to its id.
place_order() {
    local answer
    answer=$(sed -n '/^curl /,/^```/p' README.md | grep -v '^```' | bash 2>/dev/null) || fail "the README's order"
    order=$(jq -er .id <<<"$answer") || fail "the README's order: $answer"
    eventually order_is_settled "$order"
    eventually trace_crosses_the_services "$(jq -r .links.trace <<<"$answer")"
}

broker_accepts() { get --user "$1" http://127.0.0.1:15672/api/whoami >/dev/null; }

postgres_accepts() {
    compose exec -T -e "PGPASSWORD=$2" postgres psql --host=postgres --username="$1" --command=SELECT >/dev/null 2>&1
}

first_start() {
    say "${compose[*]} up, version $(compose version --short)"
    compose up >"$work/up.log" 2>&1 &
    local up=$! deadline=$((SECONDS + 1800))
    until get http://127.0.0.1:8080/healthz >/dev/null; do
        if ! kill -0 "$up" 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 40 "$work/up.log" >&2 && fail "the shop did not start"
        fi
        sleep 2
    done
    eventually all_healthy
    # As the classic builder and BuildKit announce a finished image.
    [ "$(grep -cE 'Successfully tagged|naming to .* done' "$work/up.log")" = 1 ] || fail "our image was not built exactly once"
    place_order
    [ "$(compose exec -T web id -u)" != 0 ] || fail "our services run as root"
    [ "$(sql 'SHOW wal_level')" = replica ] || fail "the log is logical, though nothing reads it"

    secrets=$(compose exec -T web sagashop token --json)
    broker_accepts "$(broker_login "$secrets")" || fail "RabbitMQ refuses the password that sagashop token prints"
    if broker_accepts sagashop:sagashop || broker_accepts guest:guest ||
        postgres_accepts postgres sagashop || postgres_accepts order sagashop; then
        fail "a well-known password works"
    fi
    quietly compose stop
    wait "$up" || true
}

broker_login() { jq -r '"\(.rabbitmq.user):\(.rabbitmq.password)"' <<<"$1"; }

second_start() {
    say "the same volumes with chosen passwords, change data capture, replicas, and a proxy that is down"
    local password=$'it\'s "50%41" a,b@c:/#?\\ $x `é`' now
    settings=({POSTGRES,SERVICE,RABBITMQ}_PASSWORD="$password" SAGASHOP_RELAY=cdc)
    echo '{"proxies": {"default": {"httpProxy": "http://127.0.0.1:9", "noProxy": "localhost"}}}' >"$DOCKER_CONFIG/config.json"
    quietly compose up --detach --scale order=2 --scale inventory=2 --scale payment=2 --scale orchestrator=2
    eventually all_healthy
    order_is_settled "$order" >/dev/null || fail "the order did not outlast the containers"
    place_order
    [ "$(sql 'SHOW wal_level')" = logical ] || fail "change data capture has no logical log"

    now=$(compose exec -T web sagashop token --json)
    [ "$(jq .token <<<"$now")" = "$(jq .token <<<"$secrets")" ] || fail "the operator token changed"
    [ "$(broker_login "$now")" = "sagashop:$password" ] || fail "sagashop token does not print the chosen password"
    if ! { broker_accepts "sagashop:$password" && postgres_accepts postgres "$password" && postgres_accepts order "$password"; }; then
        fail "a chosen password does not work"
    fi
    ! broker_accepts "$(broker_login "$secrets")" || fail "RabbitMQ's former password still works"
}

prometheus_finds() { get http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" | jq -e '.data.result != []'; }

profiles() {
    say "everyday load, and Prometheus"
    quietly compose --profile load --profile prometheus up --detach --no-deps load prometheus
    eventually prometheus_finds 'count(up == 1) == 10 and sum(sagashop_orders_total) > 10'
}

chaos() { as_user COMPOSE="${compose[*]}" scripts/compose-chaos.sh "$@"; }

# Every variable in docs/settings.md reaches the services, but for the addresses that Compose chooses.
settings_are_passed_on() {
    local names name config
    names=$(sed '/^## Addresses/,/^## Telemetry/d' docs/settings.md | grep -oE '\b(SAGASHOP|OTEL|RUST)(_[A-Z]+)+')
    for name in $names SAGASHOP_{PUBLIC_URL,PROVIDER_URL,PROVIDER_KEY} OTEL_EXPORTER_OTLP_{TRACES,METRICS,LOGS}_{ENDPOINT,PROTOCOL,HEADERS}; do
        echo "$name=chosen"
    done >"$work/settings.env"
    # From a file, because Compose would use OTEL_* variables for its own telemetry.
    config=$(compose --env-file "$work/settings.env" config)
    while IFS='=' read -r name _; do
        grep -q " $name: chosen" <<<"$config" || fail "Compose drops $name"
    done <"$work/settings.env"
}

has_every_database() { [ "$(sql 'SELECT count(*) FROM pg_database JOIN pg_roles ON rolname = datname')" = 7 ]; }

interrupted_start() {
    say "a first start that ends while Postgres makes its cluster"
    # shellcheck disable=SC2016
    quietly compose run --rm -T --entrypoint bash postgres -c \
        'bash /docker/postgres.sh postgres & until [ -s "$PGDATA/PG_VERSION" ]; do sleep 0.01; done'
    quietly compose up --detach postgres
    eventually has_every_database
}

take_down() {
    compose --profile load --profile prometheus down --volumes --timeout 1 >/dev/null 2>&1
    settings=()
    rm -f "$DOCKER_CONFIG/config.json"
}

clean_up() {
    local status=$?
    if ((${#compose[@]})); then
        # Little, so that the cause above it stays in sight.
        ((status == 0)) || compose logs --no-color | grep -iE 'error"|\[error]|fatal|panic|sagashop:' | tail -n 15 >&2 || true
        take_down || true
    fi
    docker rmi "${tags[@]}" >/dev/null 2>&1 || true
    docker image prune --force --filter label=sagashop.stand-in >/dev/null
    stop_jobs
}

docker info >/dev/null || fail "no Docker engine answers"
mkdir -p "$cache"
# One run at a time, since runs share their ports and tags.
exec 9>"$cache/lock" && flock 9
for port in 8080 16686 5672 15672 9090; do
    ! (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null || fail "port $port is in use, and the test keeps the default ports"
done
need curl jq
isolate_client
trap clean_up EXIT

strict_windows=(027 --config core.autocrlf=true)
if [ "${1:-}" = --official ]; then
    clone "${strict_windows[@]}"
    compose=(docker compose)
    first_start
    second_start
    profiles
else
    use_stand_ins
    clone "${strict_windows[@]}"
    compose=(docker-compose)
    first_start
    second_start
    profiles
    chaos payment
    take_down
    # Or the next `up` would have nothing to build. The layers stay.
    docker rmi --no-prune localhost/sagashop:latest >/dev/null

    clone 022
    compose=(docker compose)
    first_start
    second_start
fi
chaos
take_down
settings_are_passed_on
interrupted_start
say "passed"
