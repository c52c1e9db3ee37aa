//! HTTP spans, by the OpenTelemetry conventions. A request that is not sampled gets none.

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use reqwest::RequestBuilder;
use sagabus::Trace;

/// Middleware that traces a request if its caller did.
pub async fn continue_trace(request: Request, next: Next) -> Response {
    match caller(&request) {
        Some(parent) => traced(&parent, request, next).await,
        None => next.run(request).await,
    }
}

/// Traces a request, as part of its caller's trace or at the root of a new one.
pub async fn start_trace(request: Request, next: Next) -> Response {
    traced(&caller(&request).unwrap_or_default(), request, next).await
}

fn caller(request: &Request) -> Option<Context> {
    let header = |name| request.headers().get(name)?.to_str().ok().map(str::to_owned);
    Trace { parent: header("traceparent"), state: header("tracestate") }.resume()
}

async fn traced(parent: &Context, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let attributes = vec![
        KeyValue::new("http.request.method", request.method().to_string()),
        KeyValue::new("http.route", route.to_owned()),
        KeyValue::new("url.path", request.uri().path().to_owned()),
        KeyValue::new("url.scheme", "http"),
    ];
    let span = start(parent, SpanKind::Server, format!("{} {route}", request.method()), attributes);
    let response = next.run(request).with_context(span.clone()).await;
    finish(&span, response.status(), response.status().is_server_error());
    response
}

/// Sends a request under the current span. `template` is its path without ids, and names the span.
pub async fn send(
    request: RequestBuilder,
    template: Option<&'static str>,
) -> reqwest::Result<reqwest::Response> {
    let parent = Context::current();
    if !parent.span().span_context().is_sampled() {
        return request.send().await;
    }
    let (client, request) = request.build_split();
    let mut request = request?;
    let (method, url) = (request.method(), request.url());
    let mut attributes = vec![
        KeyValue::new("http.request.method", method.to_string()),
        KeyValue::new("server.address", url.host_str().unwrap_or_default().to_owned()),
        KeyValue::new("server.port", i64::from(url.port_or_known_default().unwrap_or_default())),
        KeyValue::new("url.full", format!("{}{}", url.origin().ascii_serialization(), url.path())),
    ];
    attributes.extend(template.map(|template| KeyValue::new("url.template", template)));
    let name = template.map_or(method.to_string(), |template| format!("{method} {template}"));
    let span = start(&parent, SpanKind::Client, name, attributes);

    let Trace { parent, state } = Trace::of(&span);
    for (name, value) in [("traceparent", parent), ("tracestate", state)] {
        if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
            request.headers_mut().insert(name, value);
        }
    }
    let outcome = client.execute(request).await;
    match &outcome {
        Ok(response) => finish(&span, response.status(), !response.status().is_success()),
        Err(error) => fail(&span, if error.is_timeout() { "timeout" } else { "no answer" }),
    }
    outcome
}

fn start(parent: &Context, kind: SpanKind, name: String, attributes: Vec<KeyValue>) -> Context {
    let tracer = global::tracer("sagashop");
    let span = tracer.span_builder(name).with_kind(kind).with_attributes(attributes);
    Context::new().with_span(span.start_with_context(&tracer, parent))
}

fn finish(span: &Context, status: StatusCode, failed: bool) {
    span.span()
        .set_attribute(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
    if failed {
        fail(span, status.as_str());
    }
}

fn fail(span: &Context, kind: &str) {
    span.span().set_attribute(KeyValue::new("error.type", kind.to_owned()));
    span.span().set_status(Status::error(kind.to_owned()));
}
