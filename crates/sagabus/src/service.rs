use sqlx::PgConnection;

use crate::{Effects, Failure, Payload};

/// Load, decide, save: a service whose cost is paid once for each batch of inputs.
///
/// Messages, requests and promises all take the same path:
///
/// ```text
/// BEGIN
///   inbox    record the message ids, drop those seen before
///   load     read and lock the rows that the batch touches
///   decide   once for each input
///   save     write the rows that changed
///   effects  append to the outbox; schedule or cancel promises
/// COMMIT
/// ```
///
/// A batch may run more than once, so `load`, `decide` and `save` must touch nothing but the
/// transaction. When a COMMIT goes unanswered, a request may be decided again after it was stored:
/// make its ids before you submit it, and treat finding them as success.
pub trait Service: Send + Sync + 'static {
    /// What it hears and publishes.
    type Message: Payload;
    /// What it schedules: timers, and calls to the outside world.
    type Promise: Payload;
    /// Everything that can happen to it.
    type Input: Send + Sync + 'static;
    /// The rows of one batch.
    type State: Send + Sync;
    /// What a request gets back.
    type Reply: Send + 'static;

    /// A message as an input. One that makes no input was not meant for this service, and is parked.
    fn hear(message: Self::Message) -> Option<Self::Input>;

    /// A promise that has come due, as an input. No transaction is open, so this is the place for
    /// an outside call. It runs at least once, and its result is dropped if the promise was
    /// replaced or cancelled before the result's batch began. The bus waits for as long as it
    /// takes, so give the call a timeout.
    fn keep(
        &self,
        promise: Self::Promise,
    ) -> impl Future<Output = Result<Self::Input, Failure>> + Send;

    /// Reads the rows that the inputs touch, and locks them in key order.
    fn load(
        &self,
        tx: &mut PgConnection,
        inputs: &[&Self::Input],
    ) -> impl Future<Output = Result<Self::State, Failure>> + Send;

    /// The business rule. Pure: no I/O, clock or randomness.
    fn decide(
        state: &mut Self::State,
        input: &Self::Input,
        effects: &mut Effects<Self::Message, Self::Promise>,
    ) -> Result<Self::Reply, Failure>;

    /// Writes the rows that changed.
    fn save(
        &self,
        tx: &mut PgConnection,
        state: &Self::State,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Sees the state after its commit. A crash skips it, so use it for hints and metrics only.
    fn committed(&self, _state: &Self::State) {}
}
