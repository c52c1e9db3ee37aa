use std::any::Any;
use std::iter::successors;
use std::time::Duration;

/// What the bus itself can fail with.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Postgres refused or could not be reached.
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    /// The bus's tables could not be brought up to date.
    #[error(transparent)]
    Migration(#[from] sqlx::migrate::MigrateError),
    /// The value is not a [`Payload`](crate::Payload).
    #[error("a payload must serialize as {{\"type\": …, \"data\": …}}")]
    Encode(#[source] serde_json::Error),
    /// The bytes have no envelope.
    #[error("not a CloudEvents JSON event with a UUID for its id")]
    Malformed(#[source] serde_json::Error),
    /// The envelope is sound, but the type or the data is not one that the reader knows.
    #[error("an unknown type of message, or data that does not fit its type")]
    Unreadable(#[source] serde_json::Error),
    /// The service knows the type, and has no rule for it.
    #[error("a type of message that this service does not handle")]
    Unexpected,
    /// The event is over [`MAX_EVENT_BYTES`](crate::MAX_EVENT_BYTES), or its routing key over 255.
    #[error("the event or its routing key is too long to send")]
    TooLong,
}

/// Why an input could not be handled. It is retried with back-off, then parked.
///
/// A refusal (no stock, a declined card) is a decision, not a failure.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A [`Failure`] that is not the input's fault. It uses up no attempts and parks nothing.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Outage {
    /// What is down.
    pub cause: String,
    /// The least time to wait before a promise is tried again.
    pub retry_after: Duration,
}

impl Outage {
    /// An outage with the usual back-off.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry_after: Duration::ZERO }
    }
}

/// Why a request got no reply.
#[derive(Debug, thiserror::Error)]
pub enum SubmitError {
    /// Nothing was stored.
    #[error("the database is unavailable or too busy")]
    Unavailable,
    /// It may or may not have been stored.
    #[error("the database did not answer in time")]
    Unknown,
    /// The service failed on it, and nothing was stored.
    #[error("the request could not be handled")]
    Failed(#[source] Failure),
}

/// Who is to blame for a failure, which settles what happens next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blame {
    /// Wait for as long as it takes.
    Outage,
    /// A lost race, unless it keeps happening.
    Race,
    Input,
}

fn chain(failure: &Failure) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    successors(Some(failure.as_ref() as &dyn std::error::Error), |error| error.source())
}

pub(crate) fn outage(failure: &Failure) -> Option<&Outage> {
    chain(failure).find_map(|error| error.downcast_ref())
}

pub(crate) fn blame(failure: &Failure) -> Blame {
    if outage(failure).is_some() {
        return Blame::Outage;
    }
    let database = chain(failure).find_map(|error| match error.downcast_ref() {
        Some(Error::Database(error)) => Some(error),
        _ => error.downcast_ref::<sqlx::Error>(),
    });
    match database {
        Some(sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut) => Blame::Outage,
        Some(sqlx::Error::Database(error)) => match error.code().unwrap_or_default().as_bytes() {
            // Unique violation; statement timeout.
            b"23505" | b"57014" => Blame::Race,
            // Connection, deadlock, resources, shutdown, I/O; a held lock; a read-only standby.
            [b'0', b'8', ..] | [b'4', b'0', ..] | [b'5', b'3' | b'7' | b'8', ..] => Blame::Outage,
            b"55P03" | b"25006" | b"25P03" => Blame::Outage,
            _ => Blame::Input,
        },
        _ => Blame::Input,
    }
}

/// The failure and its sources on one line.
pub(crate) fn describe(failure: &Failure) -> String {
    let mut text = String::new();
    for part in chain(failure).map(ToString::to_string) {
        // Some errors print their source themselves.
        if !text.contains(&part) {
            text = if text.is_empty() { part } else { format!("{text}: {part}") };
        }
    }
    printable(&text)
}

/// Errors quote other people's bytes, which Postgres and logs must be able to hold.
pub(crate) fn printable(text: &str) -> String {
    text.chars().take(1000).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

pub(crate) fn from_panic(panic: Box<dyn Any + Send>) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    format!("panicked: {}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("?")).into()
}
