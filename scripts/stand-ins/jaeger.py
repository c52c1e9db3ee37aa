#!/usr/bin/env python
"""Makes Jaeger 1.31 pass for Jaeger 2: takes its flag for the trace limit, and OTLP/HTTP on port 4318."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

MAX_TRACES_FLAG = "--set=extensions.jaeger_storage.backends.some_storage.memory.max_traces="


def tags(attributes: Iterable[KeyValue]) -> dict[str, str]:
    return {pair.key: str(value) for pair in attributes for _, value in pair.value.ListFields()}


def zipkin_span(service: str, span: Span) -> dict[str, object]:
    parent: dict[str, object] = {"parentId": span.parent_span_id.hex()} if span.parent_span_id else {}
    return parent | {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "name": span.name,
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
        "localEndpoint": {"serviceName": service},
        "tags": tags(span.attributes),
    }


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        if self.path != "/v1/traces":
            return self.send_error(404)
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        spans = [
            zipkin_span(tags(source.resource.attributes)["service.name"], span)
            for source in request.resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]
        body = json.dumps(spans).encode()
        urlopen(
            Request("http://127.0.0.1:9411/api/v2/spans", body, {"Content-Type": "application/json"})
        ).close()
        self.send_response(200)
        self.end_headers()


flags = [flag.replace(MAX_TRACES_FLAG, "--memory.max-traces=") for flag in sys.argv[1:]]
subprocess.Popen(["jaeger-all-in-one", "--collector.zipkin.host-port=127.0.0.1:9411", *flags])
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer(("", 4318), Receiver).serve_forever()
