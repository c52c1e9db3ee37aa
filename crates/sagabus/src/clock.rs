//! The database's time, read without asking it. A host whose own clock is wrong changes no outcome.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use chrono::{DateTime, Utc};

pub(crate) struct Clock {
    started: Instant,
    /// The database's time at `started`, in microseconds.
    origin: AtomicI64,
}

impl Clock {
    pub fn new() -> Self {
        Self { started: Instant::now(), origin: AtomicI64::new(Utc::now().timestamp_micros()) }
    }

    pub fn now(&self) -> DateTime<Utc> {
        let micros = self.origin.load(Relaxed) + self.micros_until(Instant::now());
        DateTime::from_timestamp_micros(micros).unwrap_or_default()
    }

    /// Takes a reading that was made between `asked` and now, and moves no further than it must.
    pub fn adjust(&self, asked: Instant, reading: DateTime<Utc>) {
        let origin_if_at = |instant| reading.timestamp_micros() - self.micros_until(instant);
        let (earliest, latest) = (origin_if_at(Instant::now()), origin_if_at(asked));
        self.origin.store(self.origin.load(Relaxed).clamp(earliest, latest), Relaxed);
    }

    fn micros_until(&self, instant: Instant) -> i64 {
        (instant - self.started).as_micros() as i64
    }
}

#[cfg(test)]
mod tests {
    use chrono::{SubsecRound, TimeDelta};

    use super::*;

    #[test]
    fn it_follows_a_database_that_is_behind_or_ahead() {
        for skew in [-90, 90].map(TimeDelta::seconds) {
            let (clock, asked) = (Clock::new(), Instant::now());
            let reading = (Utc::now() + skew).trunc_subsecs(6);
            clock.adjust(asked, reading);
            let ahead = clock.now() - reading;
            assert!(
                ahead >= TimeDelta::zero()
                    && ahead.to_std().unwrap().as_millis() <= asked.elapsed().as_millis() + 1
            );
        }
    }
}
