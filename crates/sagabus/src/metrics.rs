//! Metrics, through the global OpenTelemetry meter. They cost nothing when none is installed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opentelemetry::metrics::{Counter, Gauge, Histogram};
use opentelemetry::{KeyValue, global};
use serde::{Deserialize, Serialize};

/// What is waiting in and around one service.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Backlog {
    /// Messages ready in its queue, when last asked.
    pub queue_depth: u32,
    /// Consumers of its queue, when last asked.
    pub consumers: u32,
    /// The age in seconds of its oldest unconfirmed outbox row, or 0.
    pub outbox_age: f64,
    /// Its failed messages.
    pub parked: i64,
}

pub(crate) struct Metrics {
    inputs: Counter<u64>,
    reruns: Counter<u64>,
    pub published: Counter<u64>,
    pub unroutable: Counter<u64>,
    pub batch_size: Histogram<u64>,
    pub transaction_time: Histogram<f64>,
    pub queue_depth: AtomicU32,
    pub consumers: AtomicU32,
    gauges: [Gauge<f64>; 4],
}

impl Metrics {
    pub fn new() -> Self {
        let meter = global::meter("sagabus");
        let counter = |name, about| meter.u64_counter(name).with_description(about).build();
        let gauge = |name, unit, about| {
            meter.f64_gauge(name).with_unit(unit).with_description(about).build()
        };
        let metrics = Self {
            inputs: counter("sagabus.inputs", "Inputs, by what became of them"),
            reruns: counter("sagabus.setbacks", "Transactions that had to run again, by reason"),
            published: counter("sagabus.published", "Events that the broker confirmed"),
            unroutable: counter(
                "sagabus.unroutable",
                "Sends that no queue took; the rows are kept",
            ),
            batch_size: meter
                .u64_histogram("sagabus.batch.size")
                .with_description("Inputs in one transaction")
                .with_boundaries(vec![1., 2., 5., 10., 20., 50., 100., 200., 500., 1000.])
                .build(),
            transaction_time: meter
                .f64_histogram("sagabus.transaction.duration")
                .with_unit("s")
                .with_description("From BEGIN until COMMIT or failure")
                .with_boundaries(vec![0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1., 5.])
                .build(),
            queue_depth: AtomicU32::new(0),
            consumers: AtomicU32::new(0),
            gauges: [
                gauge("sagabus.queue.depth", "", "Messages ready in the service's queue"),
                gauge("sagabus.queue.consumers", "", "Consumers of the service's queue"),
                gauge("sagabus.outbox.age", "s", "Age of the oldest unconfirmed outbox row"),
                gauge("sagabus.parked", "", "Failed messages that wait for an operator"),
            ],
        };
        // A counter that first appears at 1 shows no increase.
        for outcome in ["handled", "duplicate", "stale", "retried", "postponed", "parked"] {
            metrics.count(outcome, 0);
        }
        for reason in ["conflict", "delay", "lock_timeout", "outage"] {
            metrics.reruns.add(0, &[KeyValue::new("reason", reason)]);
        }
        metrics
    }

    pub fn count(&self, outcome: &'static str, inputs: usize) {
        self.inputs.add(inputs as u64, &[KeyValue::new("outcome", outcome)]);
    }

    pub fn count_rerun(&self, reason: &'static str) {
        self.reruns.add(1, &[KeyValue::new("reason", reason)]);
    }

    pub fn record_backlog(&self, outbox_age: f64, parked: i64, has_queue: bool) -> Backlog {
        let (queue_depth, consumers) =
            (self.queue_depth.load(Relaxed), self.consumers.load(Relaxed));
        let [depth_gauge, consumers_gauge, outbox_gauge, parked_gauge] = &self.gauges;
        if has_queue {
            depth_gauge.record(queue_depth.into(), &[]);
            consumers_gauge.record(consumers.into(), &[]);
        }
        outbox_gauge.record(outbox_age, &[]);
        parked_gauge.record(parked as f64, &[]);
        Backlog { queue_depth, consumers, outbox_age, parked }
    }
}
