//! How much work of one kind this process takes on. A permit is had before the work is claimed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::CallLimit;

pub type Permit = OwnedSemaphorePermit;

pub struct Limiter {
    places: Arc<Semaphore>,
    rate: Option<DefaultDirectRateLimiter>,
    /// Starts that the rate allowed, and that were not needed.
    unused_starts: AtomicUsize,
    /// Whether work may be waiting in the table, which new work must not overtake.
    pub has_backlog: AtomicBool,
}

impl Limiter {
    pub fn new(limit: CallLimit) -> Self {
        // A twentieth of a second's worth at a time.
        let quota = |rate: NonZeroU32| {
            Quota::per_second(rate).allow_burst(NonZeroU32::MIN.saturating_add(rate.get() / 20))
        };
        Self {
            places: Arc::new(Semaphore::new(limit.concurrency.clamp(1, Semaphore::MAX_PERMITS))),
            rate: limit.per_second.map(quota).map(RateLimiter::direct),
            unused_starts: AtomicUsize::new(0),
            has_backlog: AtomicBool::new(false),
        }
    }

    pub fn acquire(&self) -> Option<Permit> {
        let place = self.places.clone().try_acquire_owned().ok()?;
        let take_unused = || {
            self.unused_starts.fetch_update(SeqCst, SeqCst, |unused| unused.checked_sub(1)).is_ok()
        };
        self.rate.as_ref().is_none_or(|rate| take_unused() || rate.check().is_ok()).then_some(place)
    }

    /// For work that is new, and need not be stored and claimed first.
    pub fn acquire_in_turn(&self) -> Option<Permit> {
        let permit = (!self.has_backlog.load(SeqCst)).then(|| self.acquire()).flatten();
        self.has_backlog.fetch_or(permit.is_none(), SeqCst);
        permit
    }

    /// Only one start is saved up, so that an idle spell earns no burst.
    pub fn give_back(&self, unused: Vec<Permit>) {
        self.unused_starts.fetch_max(unused.len().min(1), SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_work_waits_behind_what_did_not_fit() {
        let limiter = Limiter::new(CallLimit::concurrency(1));
        let first = limiter.acquire_in_turn();
        assert!(first.is_some() && limiter.acquire_in_turn().is_none());
        drop(first);
        assert!(limiter.acquire_in_turn().is_none());
        assert!(limiter.acquire().is_some());
    }

    #[test]
    fn a_start_that_was_not_needed_is_not_lost() {
        let limiter = Limiter::new(CallLimit::concurrency(9).per_second(1));
        limiter.give_back(limiter.acquire().into_iter().collect());
        assert!(limiter.acquire().is_some());
    }
}
