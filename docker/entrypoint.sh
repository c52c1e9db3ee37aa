#!/bin/sh
# Runs sagashop, sending traces to FALLBACK_TRACES_ENDPOINT unless the user has named a collector.
# A plain default would not do: the endpoint for traces overrides a general one that the user sets.
if [ -z "$OTEL_EXPORTER_OTLP_ENDPOINT$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" ] && [ -n "$FALLBACK_TRACES_ENDPOINT" ]; then
    export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="$FALLBACK_TRACES_ENDPOINT"
    export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf
fi
exec sagashop "$@"
