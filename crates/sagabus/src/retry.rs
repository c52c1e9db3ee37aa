//! Which failures are tried again, and when.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::error::{Error, Failure, Outage, Permanent, chain};

/// Short, so that work resumes soon after an outage ends.
const LONGEST_OUTAGE_DELAY: Duration = Duration::from_secs(2);
const SHORTEST_OUTAGE_DELAY: Duration = Duration::from_millis(200);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// How often a failing input is tried. The delay doubles each time, and jitter adds up to as much again.
///
/// The default makes 12 attempts over about three minutes, which outlasts a short bad deploy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryPolicy {
    /// Including the first.
    pub max_attempts: u32,
    /// Before the second attempt.
    pub min_delay: Duration,
    /// Where the doubling stops.
    pub max_delay: Duration,
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self::attempts(12)
    }
}

impl RetryPolicy {
    /// This many attempts, with delays from 200 ms to 30 s.
    pub const fn attempts(max_attempts: u32) -> Self {
        Self {
            max_attempts,
            min_delay: Duration::from_millis(200),
            max_delay: Duration::from_secs(30),
        }
    }

    /// What follows a failure, given the attempts that had failed before it and the input's age.
    pub(crate) fn judge(&self, failure: &Failure, failed_before: u32, age: Duration) -> Verdict {
        let class = ErrorClass::of(failure);
        if matches!(class, ErrorClass::Outage | ErrorClass::Locked) {
            let usual = (age / 2).clamp(SHORTEST_OUTAGE_DELAY, LONGEST_OUTAGE_DELAY);
            let outage = chain(failure).find_map(|error| error.downcast_ref::<Outage>());
            let delay = outage.map_or(usual, |it| it.retry_after.clamp(usual, LONGEST_RETRY_AFTER));
            return Verdict { attempts: failed_before, delay, is_outage: true, is_final: false };
        }
        let attempts = failed_before.saturating_add(1);
        let is_final = class == ErrorClass::Permanent || attempts >= self.max_attempts;
        let delays = ExponentialBuilder::new().with_min_delay(self.min_delay).with_jitter();
        let mut delays = delays.with_max_delay(self.max_delay).without_max_times().build();
        let delay = delays.nth(failed_before.min(64) as usize).unwrap_or(self.max_delay);
        Verdict { attempts, delay, is_outage: false, is_final }
    }
}

pub(crate) struct Verdict {
    /// How many have failed by now.
    pub attempts: u32,
    pub delay: Duration,
    pub is_outage: bool,
    /// The policy allows no more attempts.
    pub is_final: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ErrorClass {
    /// Something else is in trouble. Wait for as long as it takes.
    Outage,
    /// Another session holds a lock.
    Locked,
    /// A lost race, unless it keeps happening.
    Conflict,
    /// A stall in the network or in this process, unless it happens again.
    Timeout,
    Permanent,
    Other,
}

/// A batch or a handler ran out of time.
#[derive(Debug, thiserror::Error)]
#[error("the transaction took over {0:?}")]
pub(crate) struct TimedOut(pub Duration);

impl ErrorClass {
    pub fn of(failure: &Failure) -> Self {
        let known = chain(failure).find_map(|error| match error.downcast_ref() {
            Some(Error::Database(error)) => Some(Self::of_database(error)),
            Some(Error::Panicked(_) | Error::Migration(_)) => Some(Self::Other),
            Some(_) => Some(Self::Permanent),
            None if error.is::<Outage>() => Some(Self::Outage),
            None if error.is::<Permanent>() => Some(Self::Permanent),
            None if error.is::<TimedOut>() => Some(Self::Timeout),
            None => error.downcast_ref().map(Self::of_database),
        });
        known.unwrap_or(Self::Other)
    }

    fn of_database(error: &sqlx::Error) -> Self {
        match error {
            sqlx::Error::Io(_) | sqlx::Error::Tls(_) => Self::Outage,
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => Self::Outage,
            sqlx::Error::Database(error) => {
                error.try_downcast_ref().map_or(Self::Other, Self::of_refusal)
            }
            _ => Self::Other,
        }
    }

    fn of_refusal(error: &PgDatabaseError) -> Self {
        match error.code().as_bytes() {
            // A unique violation; a serialization failure.
            b"23505" | b"40001" => Self::Conflict,
            // The timeouts for a statement, an idle transaction and a whole transaction.
            b"57014" | b"25P03" | b"25P04" => Self::Timeout,
            // A lock timeout; a deadlock.
            b"55P03" | b"40P01" => Self::Locked,
            // Resources, shutdown or I/O; a read-only standby.
            [b'5', b'3' | b'7' | b'8', ..] | b"25006" => Self::Outage,
            // Whatever else ends the session.
            _ if matches!(error.severity(), PgSeverity::Fatal | PgSeverity::Panic) => Self::Outage,
            _ => Self::Other,
        }
    }
}

impl Error {
    /// Whether Postgres was down, busy or slow, so that the same call may succeed later.
    pub fn is_outage(&self) -> bool {
        use ErrorClass::*;
        matches!(self, Self::Database(error) if matches!(ErrorClass::of_database(error), Outage | Locked | Timeout))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(failure: impl Into<Failure>, failed_before: u32) -> Verdict {
        RetryPolicy::default().judge(&failure.into(), failed_before, Duration::ZERO)
    }

    #[test]
    fn the_default_policy_outlasts_a_bad_minute_and_then_ends() {
        let retries = (0..100).map(|before| judge("broken", before)).take_while(|it| !it.is_final);
        let delays: Vec<_> = retries.map(|verdict| verdict.delay).collect();
        assert_eq!(delays.len(), 11);
        assert!(delays.iter().sum::<Duration>() > Duration::from_secs(120));
    }

    #[test]
    fn inputs_that_fail_together_come_back_apart() {
        let first = judge("broken", 3).delay;
        assert!((0..50).any(|_| judge("broken", 3).delay != first));
    }

    #[test]
    fn a_permanent_failure_is_not_retried_and_an_outage_uses_no_attempt() {
        assert!(judge(Permanent::new("no such hotel"), 0).is_final);
        let asked = Duration::from_secs(30);
        let outage = judge(Outage { cause: "down".into(), retry_after: asked }, 11);
        assert_eq!((outage.is_final, outage.attempts, outage.delay), (false, 11, asked));
    }
}
