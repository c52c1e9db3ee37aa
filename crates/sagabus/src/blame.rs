//! Whose fault a failure is, which settles what happens next.

use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::error::chain;
use crate::{Error, Failure};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blame {
    /// Postgres is in trouble. Wait for as long as it takes.
    Outage,
    /// A lost race, unless it keeps happening.
    Race,
    /// A stall in the network or in this process, unless it happens again.
    Delay,
    Input,
}

pub(crate) fn blame(failure: &Failure) -> Blame {
    let database = chain(failure).find_map(|error| match error.downcast_ref() {
        Some(Error::Database(error)) => Some(error),
        _ => error.downcast_ref::<sqlx::Error>(),
    });
    database.map_or(Blame::Input, of_database)
}

impl Error {
    /// Whether Postgres was down, busy or slow, so that the same call may succeed later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Database(error) if matches!(of_database(error), Blame::Outage | Blame::Delay))
    }
}

fn of_database(error: &sqlx::Error) -> Blame {
    match error {
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) => Blame::Outage,
        sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed => Blame::Outage,
        sqlx::Error::Database(error) => error.try_downcast_ref().map_or(Blame::Input, refusal),
        _ => Blame::Input,
    }
}

fn refusal(error: &PgDatabaseError) -> Blame {
    match error.code().as_bytes() {
        // A unique violation.
        b"23505" => Blame::Race,
        // The timeouts for a statement, an idle transaction and a whole transaction.
        b"57014" | b"25P03" | b"25P04" => Blame::Delay,
        // A deadlock; resources, shutdown or I/O.
        [b'4', b'0', ..] | [b'5', b'3' | b'7' | b'8', ..] => Blame::Outage,
        // A held lock; a read-only standby.
        b"55P03" | b"25006" => Blame::Outage,
        // Whatever else ends the session.
        _ if matches!(error.severity(), PgSeverity::Fatal | PgSeverity::Panic) => Blame::Outage,
        _ => Blame::Input,
    }
}
