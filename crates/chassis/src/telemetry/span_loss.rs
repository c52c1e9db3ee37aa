use std::time::Duration;

use opentelemetry::global;
use opentelemetry::metrics::Counter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};
use sagabus::Health;

const COLLECTOR: &str = "trace collector";

/// Counts the spans that the collector did not take. The SDK counts those that overflow its queue.
pub struct CountingLosses<E> {
    exporter: E,
    dropped: Counter<u64>,
    /// For its logging only: a dead collector does not make the service unready.
    health: Health,
}

impl<E> CountingLosses<E> {
    pub fn new(exporter: E) -> Self {
        let meter = global::meter("sagashop");
        let dropped = meter.u64_counter("sagashop.spans.dropped");
        let dropped = dropped.with_description("Spans that the collector did not take").build();
        dropped.add(0, &[]);
        Self { exporter, dropped, health: Health::default() }
    }
}

impl<E: SpanExporter> SpanExporter for CountingLosses<E> {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len() as u64;
        let outcome = self.exporter.export(batch).await;
        match &outcome {
            Ok(()) => self.health.up(COLLECTOR),
            Err(error) => {
                self.dropped.add(spans, &[]);
                self.health.down(COLLECTOR, error.to_string());
            }
        }
        outcome
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

impl<E> std::fmt::Debug for CountingLosses<E> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("CountingLosses")
    }
}
