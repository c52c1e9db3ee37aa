//! Receives OTLP over HTTP, and passes the spans to Jaeger's gRPC collector.

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::uri::PathAndQuery;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use tokio_util::task::AbortOnDropHandle;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

use super::model::PostSpansRequest;
use super::translate;
use crate::background::RUNTIME;
use crate::ports;

pub const PATH: &str = "/v1/traces";
const POST_SPANS: &str = "/jaeger.api_v2.CollectorService/PostSpans";
/// The most that Jaeger's collector takes in one message.
const MAX_BODY_BYTES: usize = 4 << 20;

pub async fn start(port: u16, collector_port: u16) -> Result<AbortOnDropHandle<()>> {
    let listener = ports::listen(port).await?;
    let collector = Endpoint::from_shared(format!("http://127.0.0.1:{collector_port}"))?
        .timeout(Duration::from_secs(5));
    Ok(AbortOnDropHandle::new(RUNTIME.spawn(async move {
        let routes =
            Router::new().route(PATH, post(export)).layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
        let _ = axum::serve(listener, routes.with_state(collector.connect_lazy())).await;
    })))
}

async fn export(State(collector): State<Channel>, body: Bytes) -> Response {
    let Ok(request) = ExportTraceServiceRequest::decode(body) else {
        return (StatusCode::BAD_REQUEST, "expected uncompressed OTLP in protobuf").into_response();
    };
    match forward(Grpc::new(collector), request).await {
        // An empty message is OTLP's answer for "all accepted".
        Ok(()) => [(header::CONTENT_TYPE, "application/x-protobuf")].into_response(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("Jaeger: {error}")).into_response(),
    }
}

async fn forward(mut collector: Grpc<Channel>, request: ExportTraceServiceRequest) -> Result<()> {
    for spans in request.resource_spans {
        let request =
            tonic::Request::new(PostSpansRequest { batch: Some(translate::batch(spans)) });
        collector.ready().await?;
        collector
            .unary(request, PathAndQuery::from_static(POST_SPANS), ProstCodec::<_, ()>::default())
            .await?;
    }
    Ok(())
}
