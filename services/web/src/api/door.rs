//! Turns requests away, before they cost anything, when too many are already being held.
//!
//! Each held request is two sockets and their buffers, and opening those is itself work. With no
//! bound, overload would feed on itself.

use chassis::http::{Overload, Problem};
use tokio::sync::{Semaphore, SemaphorePermit};

const MAX_HELD: usize = 2048;

pub struct Door {
    room: Semaphore,
    overload: Overload,
}

impl Door {
    pub fn new() -> Self {
        Self { room: Semaphore::new(MAX_HELD), overload: Overload::default() }
    }

    pub fn enter(&self) -> Result<SemaphorePermit<'_>, Problem> {
        self.room
            .try_acquire()
            .map_err(|_| self.overload.refuse(format_args!("{MAX_HELD} requests")))
    }
}
