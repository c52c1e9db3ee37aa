//! Turns requests away, before they cost anything, when too many are already being held.
//!
//! Each held request is two sockets and their buffers, and opening those is itself work. With no
//! bound, overload would feed on itself.

use chassis::http::Problem;
use opentelemetry::global;
use opentelemetry::metrics::Counter;
use tokio::sync::{Semaphore, SemaphorePermit};

const MAX_HELD: usize = 2048;

pub struct Door {
    room: Semaphore,
    refused: Counter<u64>,
}

impl Door {
    pub fn new() -> Self {
        let refused = global::meter("sagashop")
            .u64_counter("sagashop.orders.refused")
            .with_description("Orders turned away by overload")
            .build();
        refused.add(0, &[]);
        Self { room: Semaphore::new(MAX_HELD), refused }
    }

    pub fn enter(&self) -> Result<SemaphorePermit<'_>, Problem> {
        self.room.try_acquire().map_err(|_| {
            self.refused.add(1, &[]);
            Problem::unavailable(format_args!(
                "the shop is overloaded, with {MAX_HELD} requests in progress"
            ))
        })
    }
}
