use opentelemetry::global;
use opentelemetry::metrics::Counter;

use super::Problem;

/// Turns orders away, and counts them.
pub struct Overload(Counter<u64>);

impl Default for Overload {
    fn default() -> Self {
        let refused = global::meter("sagashop")
            .u64_counter("sagashop.orders.refused")
            .with_description("Orders turned away by overload")
            .build();
        // An alert on a rate misses a series that first appears above zero.
        refused.add(0, &[]);
        Self(refused)
    }
}

impl Overload {
    pub fn refuse(&self, in_progress: std::fmt::Arguments) -> Problem {
        self.0.add(1, &[]);
        Problem::unavailable(format_args!("the shop is overloaded, with {in_progress} in progress"))
    }
}
