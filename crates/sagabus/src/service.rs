use sqlx::PgConnection;

use crate::context::Context;
use crate::effects::Effects;
use crate::error::{Error, Failure};
use crate::message::{MessageTypes, Payload};
use crate::store::batch::Batch;

/// Load, decide, save: a service with tables of its own, whose cost is paid once for each batch of inputs.
///
/// Messages, requests, timers and the results of calls all take the same path:
///
/// ```text
/// load     get the rows that the batch touches
/// decide   once for each input
/// save     write the rows that changed, the inbox, the outbox, timers and calls, atomically
/// ```
///
/// A batch may run more than once, so `load`, `decide` and `save` must touch nothing but the
/// database. When a commit goes unanswered, a request may be decided again after it was stored:
/// make its ids before you submit it, and treat finding them as success.
pub trait Service: Send + Sync + 'static {
    /// The messages that it takes.
    type Message: Payload;
    /// Its timers, or [`Never`](crate::Never).
    type Timer: Payload;
    /// Its calls to the outside world, or [`Never`](crate::Never).
    type Call: Payload;
    /// Everything that can happen to it.
    type Input: Send + Sync + 'static;
    /// The rows of one batch.
    type State: Send + Sync;
    /// What a request gets back.
    type Reply: Send + 'static;

    /// Whether inputs share transactions. If not, each has its own, `Config::handlers` at a time.
    const IS_BATCHED: bool = true;

    /// Tells its stored timers, calls and retries from those of others on the same bus. One may have no name.
    fn name(&self) -> &'static str {
        ""
    }

    /// The types of message that it takes.
    fn message_types(&self) -> MessageTypes {
        MessageTypes::of::<Self::Message>()
    }

    /// The types of timer that it can fire.
    fn timer_types(&self) -> MessageTypes {
        MessageTypes::of::<Self::Timer>()
    }

    /// The types of call that it can make.
    fn call_types(&self) -> MessageTypes {
        MessageTypes::of::<Self::Call>()
    }

    /// A message as an input, or `None` if it is not for this service. Setting the context's
    /// correlation id moves the message to another saga.
    fn on_message(&self, message: Self::Message, context: &mut Context) -> Option<Self::Input>;

    /// A timer that has come due, as an input.
    fn on_timer(&self, _timer: Self::Timer) -> Option<Self::Input> {
        None
    }

    /// Makes a call, with no transaction open. It runs at least once, and one result is decided,
    /// even if the call was replaced meanwhile. The bus waits for as long as it takes, so set a timeout.
    fn call(
        &self,
        _call: Self::Call,
        _context: &Context,
    ) -> impl Future<Output = Result<Self::Input, Failure>> + Send {
        async { Err(Error::Unexpected.into()) }
    }

    /// An input to decide in place of a message or a call that has used up its attempts. With `None`
    /// it is dead-lettered.
    fn on_failure(
        &self,
        _failed: Failed<Self::Message, Self::Call>,
        _cause: &str,
    ) -> Option<Self::Input> {
        None
    }

    /// Gets the rows that the inputs touch: from a [`Table`](crate::Table), or by SQL that locks them in key order.
    fn load(
        &self,
        batch: &mut Batch<'_>,
        inputs: &[&Self::Input],
    ) -> impl Future<Output = Result<Self::State, Failure>> + Send;

    /// The business rule. Pure: no I/O, clock or randomness.
    fn decide(
        &self,
        state: &mut Self::State,
        input: &Self::Input,
        effects: &mut Effects<Self::Timer, Self::Call>,
    ) -> Result<Self::Reply, Failure>;

    /// Writes the rows that changed.
    fn save(
        &self,
        batch: &mut Batch<'_>,
        state: &Self::State,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Sees the state after its commit. A crash skips it, so use it for hints and metrics only.
    fn committed(&self, _state: &Self::State) {}

    /// Says what is wrong with the stored state, if this version cannot read it. The bus asks when it
    /// starts, and reports the answer in its health.
    fn check_stored(
        &self,
        _db: &mut PgConnection,
        _service: &str,
    ) -> impl Future<Output = sqlx::Result<Option<String>>> + Send {
        async { Ok(None) }
    }
}

/// What has used up its attempts.
#[derive(Debug)]
pub enum Failed<Message, Call> {
    /// A message.
    Message(Message),
    /// A call.
    Call(Call),
}
