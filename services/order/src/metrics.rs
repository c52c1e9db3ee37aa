use chassis::telemetry::SECONDS;
use chrono::Utc;
use contracts::api::Settlement;
use opentelemetry::metrics::{Counter, Gauge, Histogram};
use opentelemetry::{KeyValue, global};

use crate::rules::Order;
use crate::store::Unsettled;

/// What happens to orders.
pub struct Metrics {
    decided: Counter<u64>,
    time_to_decide: Histogram<f64>,
    time_to_settle: Histogram<f64>,
}

impl Default for Metrics {
    fn default() -> Self {
        let meter = global::meter("sagashop");
        let time = |name, about| {
            meter
                .f64_histogram(name)
                .with_unit("s")
                .with_description(about)
                .with_boundaries(SECONDS.into())
                .build()
        };
        Self {
            decided: meter
                .u64_counter("sagashop.orders")
                .with_description("Decided orders, by outcome")
                .build(),
            time_to_decide: time("sagashop.order.decide", "From placed to confirmed or cancelled"),
            time_to_settle: time("sagashop.order.settle", "From placed to settled"),
        }
    }
}

impl Metrics {
    pub fn record(&self, before: Option<&Order>, order: &Order) {
        let saga = KeyValue::new("saga", <&str>::from(order.saga));
        if let (None, Some(at)) = (before.and_then(|before| before.decided_at), order.decided_at) {
            let outcome = order.reason.map_or("confirmed", <&str>::from);
            self.decided.add(1, &[KeyValue::new("outcome", outcome), saga.clone()]);
            self.time_to_decide
                .record((at - order.placed_at).as_seconds_f64(), std::slice::from_ref(&saga));
        }
        if let (None, Some(at)) = (before.and_then(|before| before.settled_at), order.settled_at) {
            self.time_to_settle.record((at - order.placed_at).as_seconds_f64(), &[saga]);
        }
    }
}

/// What is still open.
pub struct Backlog {
    unsettled: Gauge<i64>,
    oldest: Gauge<f64>,
}

impl Backlog {
    pub fn new() -> Self {
        let meter = global::meter("sagashop");
        Self {
            unsettled: meter
                .i64_gauge("sagashop.orders.unsettled")
                .with_description("Orders not yet settled")
                .build(),
            oldest: meter
                .f64_gauge("sagashop.orders.unsettled.age")
                .with_unit("s")
                .with_description("Age of the oldest")
                .build(),
        }
    }

    pub fn record(&self, groups: &[Unsettled]) {
        for settlement in [Settlement::Pending, Settlement::NeedsAttention] {
            let label = [KeyValue::new("settlement", settlement.to_string())];
            let groups = groups.iter().filter(|group| group.settlement == settlement);
            self.unsettled.record(groups.clone().map(|group| group.count).sum(), &label);
            let oldest = groups.map(|group| group.oldest).min();
            self.oldest
                .record(oldest.map_or(0., |placed| (Utc::now() - placed).as_seconds_f64()), &label);
        }
    }
}
