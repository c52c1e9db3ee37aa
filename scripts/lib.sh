# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the project's root, and makes the folder $work.
# On exit, it stops the script's background jobs and removes that folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=${CARGO_TARGET_DIR:-$PWD/target}
sagashop=${SAGASHOP_BINARY:-$target/debug/sagashop}
work=$(mktemp -d)
export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1

stop_jobs() {
    jobs -p | xargs -r kill 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap stop_jobs EXIT

say() { echo "$(basename "$0" .sh): $*"; }
fail() { say "FAILED: $*" >&2 && exit 1; }

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$work/step.log" 2>&1 || { tail -n 60 "$work/step.log" >&2 && fail "$*"; }
}

eventually() {
    local deadline=$((SECONDS + 120))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*"
        sleep 0.5
    done
}

# Installs each missing program from Debian. Write PROGRAM:PACKAGE where the two differ.
need() {
    for wanted; do
        command -v "${wanted%%:*}" >/dev/null && continue
        quietly apt-get update
        DEBIAN_FRONTEND=noninteractive quietly apt-get install --yes --no-install-recommends "${wanted##*:}"
    done
}

# Installs Python packages in an environment of the project's own, and puts its programs on the PATH.
need_python() {
    [ -x "$target/python/bin/pip" ] || quietly python3 -m venv "$target/python"
    quietly "$target/python/bin/pip" install "$@"
    PATH=$target/python/bin:$PATH
}

free_port() {
    local port=$((2000 + RANDOM % 7000))
    while (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
    echo "$port"
}

# Runs `sagashop up` with these arguments on a new folder, where later commands find it.
start_stack() {
    need curl jq
    [ -x "$sagashop" ] || fail "build $sagashop first"
    SAGASHOP_DATA_DIR=$(mktemp -d -p "$work")
    export SAGASHOP_DATA_DIR
    "$sagashop" up --port "$(free_port)" "$@" >"$work/up.log" 2>&1 &
    stack_pid=$!
    until [ -f "$SAGASHOP_DATA_DIR/stack.json" ]; do
        kill -0 "$stack_pid" 2>/dev/null || fail "the stack did not start: $(cat "$work/up.log")"
        sleep 0.2
    done
}

stop_stack() {
    kill "$stack_pid" && wait "$stack_pid"
    rm -rf "$SAGASHOP_DATA_DIR"
}

# Reads stack.json with a jq filter.
stack() { jq -r "$1" "$SAGASHOP_DATA_DIR/stack.json"; }

# Calls the API as the operator: operator PATH [CURL ARGUMENTS].
operator() {
    curl --silent --show-error --fail-with-body --oauth2-bearer "$(stack .operator_token)" "$(stack .url)$1" "${@:2}"
}
