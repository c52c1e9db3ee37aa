#!/usr/bin/env bash
# Like the official entrypoint: on an empty volume, runs the init scripts on a server that has no TCP port.
set -euo pipefail

if [ "$(id -u)" = 0 ]; then
    exec setpriv --reuid=postgres --regid=postgres --clear-groups "$0" "$@"
fi

if [ ! -s "$PGDATA/PG_VERSION" ]; then
    read -ra initdb_args <<<"${POSTGRES_INITDB_ARGS:-}"
    initdb --username=postgres --pwfile=<(echo "${POSTGRES_PASSWORD:?}") "${initdb_args[@]}"
    echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"

    pg_ctl start --options="${*:2} --listen_addresses="
    for script in /docker-entrypoint-initdb.d/*.sql; do
        psql --set=ON_ERROR_STOP=1 --file="$script"
    done
    pg_ctl stop
fi
exec "$@"
