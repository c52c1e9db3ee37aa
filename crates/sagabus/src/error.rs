use std::any::Any;
use std::iter::successors;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use futures::FutureExt;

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
    /// The bytes are not a message.
    #[error("not a JSON message with a type")]
    Malformed(#[source] serde_json::Error),
    /// The type is known, and the data does not fit it.
    #[error("data that does not fit its type")]
    Unreadable(#[source] serde_json::Error),
    /// Nothing on this bus takes the type. It is tried again as soon as a replica runs that does.
    #[error("a type of message that this service does not know")]
    UnknownType,
    /// The service knows the type, and has no rule for it.
    #[error("a type of message that this service does not handle")]
    Unexpected,
    /// The event is over [`MAX_EVENT_BYTES`](crate::MAX_EVENT_BYTES), or its routing key over 255.
    #[error("the event or its routing key is too long to send")]
    TooLong,
    /// Timers and calls are keyed by correlation id, so those without one would replace each other.
    #[error("a timer or a call needs a correlation id: use `Context::new(id)`")]
    NoCorrelationId,
    /// An operator tried to discard a timer or a call.
    #[error("its saga still needs this timer or call, so it can be retried but not discarded")]
    Owed,
    /// A service or a handler panicked. The source has what it said.
    #[error("the handler panicked")]
    Panicked(#[source] Failure),
}

/// Why an input could not be handled. It is tried again by its [`RetryPolicy`](crate::RetryPolicy).
///
/// A refusal (no stock, a declined card) is a decision, not a failure. The error's own text goes
/// in the history, and groups the failed messages, so leave values and secrets to its source.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A [`Failure`] that is not the input's fault. It uses up no attempts.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Outage {
    /// What is down.
    pub cause: String,
    /// The least time to wait before the input is tried again, up to an hour.
    pub retry_after: Duration,
}

impl Outage {
    /// An outage with the usual back-off.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry_after: Duration::ZERO }
    }
}

/// A [`Failure`] that another try cannot mend. It uses up all attempts at once.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Permanent(String);

impl Permanent {
    /// A failure with this cause.
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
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

pub(crate) fn chain(failure: &Failure) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    successors(Some(failure.as_ref() as &dyn std::error::Error), |error| error.source())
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

/// Runs the user's code, whose panic must not end one of the bus's tasks.
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(code)).map_err(from_panic)
}

pub(crate) async fn catch_async<T>(
    code: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    AssertUnwindSafe(code).catch_unwind().await.map_err(from_panic)?
}

fn from_panic(panic: Box<dyn Any + Send>) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("?");
    Error::Panicked(text.into()).into()
}
