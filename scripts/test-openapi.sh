#!/usr/bin/env bash
# Holds the API to /openapi.json with Schemathesis, on a stack of its own. Arguments go to Schemathesis.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

need_python 'schemathesis==4.*'
start_stack --lab
config=$PWD/tests/schemathesis.toml
# It leaves its caches where it runs.
cd "$work"

check() {
    OPERATOR_TOKEN=$(stack .operator_token) \
        schemathesis --config-file "$config" run "$(stack .url)/openapi.json" "$@"
}

check --exclude-tag lab --max-examples 25 "$@"
# Last, because the faults that it starts would make other routes fail, as they are meant to.
check --include-tag lab --max-examples 5 --phases examples,coverage,fuzzing "$@"
