#!/bin/sh
# The image's `sagashop`. It applies the defaults that a Compose file cannot express, also under `exec`.

# The endpoint for traces would override a general one that the user sets.
if [ -z "$OTEL_EXPORTER_OTLP_ENDPOINT$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" ] && [ -n "$FALLBACK_TRACES_ENDPOINT" ]; then
    export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="$FALLBACK_TRACES_ENDPOINT"
    export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf
fi

# docker-compose 1.29 cannot nest one variable in another's default.
export SAGASHOP_PUBLIC_URL="${SAGASHOP_PUBLIC_URL:-$FALLBACK_PUBLIC_URL}"

# Docker puts its client's proxy settings into every container. Add to the user's exceptions, and keep them.
if [ -n "$DIRECT_HOSTS" ]; then
    export NO_PROXY="$DIRECT_HOSTS,${NO_PROXY:-$no_proxy}"
    export no_proxy="$NO_PROXY"
fi

exec /usr/local/libexec/sagashop "$@"
