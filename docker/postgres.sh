#!/usr/bin/env bash
# Wraps the official entrypoint, which sets up only an empty volume and never finishes an interrupted start.
set -euo pipefail

# While this file exists, the cluster is new, may be half made, and holds none of our databases.
unfinished=/var/lib/postgresql/sagashop-unfinished
[ ! -e "$unfinished" ] || rm -rf "${PGDATA:?}"
[ -s "$PGDATA/PG_VERSION" ] || touch "$unfinished"

provision() {
    # Over TCP, because the socket already answers while the cluster is being made.
    until pg_isready --quiet --host=127.0.0.1 --username=postgres; do sleep 0.2; done
    rm -f "$unfinished"
    sync /var/lib/postgresql
    until psql --quiet --username=postgres --set=ON_ERROR_STOP=1 --file=/docker/databases.sql; do sleep 2; done
    touch /run/provisioned
}
rm -f /run/provisioned
# From a subshell, so that it does not become a child of the server.
(provision &)

# A logical log is larger, and only change data capture reads it.
[ "${SAGASHOP_RELAY:-}" != cdc ] || set -- "$@" --wal_level=logical
exec docker-entrypoint.sh "$@"
