//! Traces, metrics and logs, set up by the standard `OTEL_*` variables.

mod http;
mod span_loss;

use std::io::IsTerminal;
use std::time::Duration;

use contracts::ServiceName;
use opentelemetry::{KeyValue, global};
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use opentelemetry_otlp::{LogExporter, MetricExporter, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::metrics::SdkMeterProvider;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer, fmt};

pub use self::http::{continue_trace, send, start_trace};
use self::span_loss::CountingLosses;

/// Bucket bounds, in seconds, for everything from a provider call to a saga.
pub const SECONDS: [f64; 14] =
    [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60.];

/// The libraries below repeat, on every try, what the health reports say once.
const DEFAULT_FILTER: &str = "info,lapin=off,sqlx=error,opentelemetry=off";

pub struct Telemetry {
    registry: prometheus::Registry,
    metrics: SdkMeterProvider,
    traces: Option<SdkTracerProvider>,
    logs: Option<SdkLoggerProvider>,
}

impl Telemetry {
    pub fn start(service: ServiceName) -> anyhow::Result<Self> {
        let resource = Resource::builder()
            .with_service_name(variable("OTEL_SERVICE_NAME").unwrap_or(service.to_string()))
            .with_attribute(KeyValue::new("service.namespace", "sagashop"))
            .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
            .with_attribute(KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()))
            .build();

        let registry = prometheus::Registry::new();
        let scraped = opentelemetry_prometheus::exporter()
            .with_registry(registry.clone())
            .scope_info_enabled(false);
        let mut metrics = SdkMeterProvider::builder()
            .with_resource(resource.clone())
            .with_reader(scraped.build()?);
        if is_exported("METRICS") {
            metrics = metrics.with_periodic_exporter(MetricExporter::builder().build()?);
        }
        let metrics = metrics.build();
        global::set_meter_provider(metrics.clone());

        global::set_text_map_propagator(TraceContextPropagator::new());
        let traces = is_exported("TRACES").then(|| start_traces(resource.clone())).transpose()?;
        let logs = is_exported("LOGS").then(|| LogExporter::builder().build()).transpose()?;
        let logs = logs.map(|exporter| {
            SdkLoggerProvider::builder()
                .with_resource(resource)
                .with_batch_exporter(exporter)
                .build()
        });

        let lines = match std::io::stdout().is_terminal() {
            true => fmt::layer().boxed(),
            false => fmt::layer().json().flatten_event(true).boxed(),
        };
        let filter = EnvFilter::new(variable("RUST_LOG").unwrap_or(DEFAULT_FILTER.to_owned()));
        let exported = logs.as_ref().map(OpenTelemetryTracingBridge::new);
        tracing_subscriber::registry().with(lines).with(exported).with(filter).try_init()?;
        Ok(Self { registry, metrics, traces, logs })
    }

    pub fn metrics_text(&self) -> String {
        prometheus::TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }

    pub fn flush(&self) {
        let patience = Duration::from_secs(1);
        let _ = self.traces.as_ref().map(|traces| traces.shutdown_with_timeout(patience));
        let _ = self.logs.as_ref().map(|logs| logs.shutdown_with_timeout(patience));
        let _ = self.metrics.shutdown_with_timeout(patience);
    }
}

fn start_traces(resource: Resource) -> anyhow::Result<SdkTracerProvider> {
    let mut batching = BatchConfigBuilder::default();
    if variable("OTEL_BSP_SCHEDULE_DELAY").is_none() {
        // The standard five seconds is too long to wait for a trace that you have just caused.
        batching = batching.with_scheduled_delay(Duration::from_millis(500));
    }
    let exporter = CountingLosses::new(SpanExporter::builder().build()?);
    let processor =
        BatchSpanProcessor::builder(exporter).with_batch_config(batching.build()).build();
    let provider =
        SdkTracerProvider::builder().with_resource(resource).with_span_processor(processor).build();
    global::set_tracer_provider(provider.clone());
    Ok(provider)
}

/// A signal is exported when it has somewhere to go, and has not been turned off.
fn is_exported(signal: &str) -> bool {
    let endpoint = variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"))
        .or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
    let is =
        |name: &str, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    endpoint.is_some()
        && !is(&format!("OTEL_{signal}_EXPORTER"), "none")
        && !is("OTEL_SDK_DISABLED", "true")
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
