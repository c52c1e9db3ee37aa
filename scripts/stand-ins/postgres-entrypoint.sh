#!/usr/bin/env bash
# Like the official entrypoint: reads the password file as root, and makes a cluster unless PG_VERSION exists.
set -euo pipefail

if [ "$(id -u)" = 0 ]; then
    POSTGRES_PASSWORD=$(<"$POSTGRES_PASSWORD_FILE")
    export POSTGRES_PASSWORD
    exec setpriv --reuid=postgres --regid=postgres --clear-groups "$0" "$@"
fi

if [ ! -s "$PGDATA/PG_VERSION" ]; then
    read -ra initdb_args <<<"${POSTGRES_INITDB_ARGS:-}"
    initdb --username=postgres --pwfile=<(echo "${POSTGRES_PASSWORD:?}") "${initdb_args[@]}"
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
fi
exec "$@"
