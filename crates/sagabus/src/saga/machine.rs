use std::fmt;

use serde_json::Value;
use uuid::Uuid;

use crate::context::Context;
use crate::effects::Effects;
use crate::error::{Error, Failure};
use crate::message::{MessageTypes, Payload};

/// A state machine for each key, which the bus stores. Start it with [`Bus::run`](crate::Bus::run).
///
/// ```
/// use chrono::TimeDelta;
/// use sagabus::{Effects, Failure, Input, Machine, Never};
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Debug, Serialize, Deserialize)]
/// #[serde(tag = "type", content = "data")]
/// enum Visit { ItemAdded, CheckedOut }
///
/// #[derive(Debug, Serialize, Deserialize)]
/// #[serde(tag = "type", content = "data")]
/// enum Reminder { BasketLeft { items: u32 } }
///
/// struct Baskets;
///
/// impl Machine for Baskets {
///     type State = u32;
///     type Message = Visit;
///     type Timer = Reminder;
///     type Call = Never;
///     type Outcome = Never;
///
///     fn name(&self) -> &'static str { "basket" }
///
///     fn is_finished(&self, items: &u32) -> bool { *items == 0 }
///
///     fn decide(&self, items: &mut Option<u32>, input: &Input<Self>, effects: &mut Effects<Reminder>) -> Result<(), Failure> {
///         let items = items.get_or_insert(0);
///         match input {
///             Input::Message(Visit::ItemAdded) => {
///                 *items += 1;
///                 effects.schedule("left", effects.now + TimeDelta::hours(1), Reminder::BasketLeft { items: *items });
///             }
///             Input::Message(Visit::CheckedOut) => {
///                 *items = 0;
///                 effects.cancel("left");
///             }
///             Input::Timer(reminder) => effects.publish(reminder),
///             _ => {}
///         }
///         Ok(())
///     }
/// }
///
/// let mut sim = sagabus::sim::Simulator::new();
/// sim.add_machine("shop", Baskets);
/// sim.send(Visit::ItemAdded, &sagabus::Context::new(uuid::Uuid::max()));
/// sim.advance(std::time::Duration::from_secs(3600));
/// assert_eq!(sim.published(), ["ItemAdded", "BasketLeft"]);
/// ```
pub trait Machine: Sized + Send + Sync + 'static {
    /// What it remembers of one key. It is stored as JSON.
    type State: Payload;
    /// The messages that it takes. It may publish any.
    type Message: Payload;
    /// Its timers, or [`Never`](crate::Never). To rename one, keep the old name as a serde alias.
    type Timer: Payload;
    /// Its calls to the outside world, or [`Never`](crate::Never).
    type Call: Payload;
    /// What a call returns, or [`Never`](crate::Never).
    type Outcome: Send + Sync + 'static;

    /// The name under which its states are stored. It must never change.
    fn name(&self) -> &'static str;

    /// The business rule. Pure: no I/O, clock or randomness. The state is `None` until a decision
    /// sets it, and is never deleted. The key is `effects.context.correlation_id`.
    fn decide(
        &self,
        state: &mut Option<Self::State>,
        input: &Input<Self>,
        effects: &mut Effects<Self::Timer, Self::Call>,
    ) -> Result<(), Failure>;

    /// Whether it has nothing more to do. From then on, its history expires.
    fn is_finished(&self, state: &Self::State) -> bool;

    /// A word for where it stands, to list it by.
    fn status(&self, state: &Self::State) -> &'static str {
        if self.is_finished(state) { "finished" } else { "running" }
    }

    /// The key that a message is for, or `None` if it is not for this machine. By default, its correlation id.
    fn key(&self, _message: &Self::Message, context: &Context) -> Option<Uuid> {
        Some(context.correlation_id)
    }

    /// Makes a call, with no transaction open. It runs at least once, and one outcome is decided,
    /// even if the call was replaced meanwhile. The bus waits for as long as it takes, so set a timeout.
    fn call(
        &self,
        _call: Self::Call,
        _context: &Context,
    ) -> impl Future<Output = Result<Self::Outcome, Failure>> + Send {
        async { Err(Error::Unexpected.into()) }
    }

    /// The version of the state's form. Raise it when stored states need an [`upgrade`](Self::upgrade).
    fn version(&self) -> u16 {
        1
    }

    /// Turns a state of this version into one of the next.
    fn upgrade(&self, version: u16, _state: Value) -> Result<Value, Failure> {
        Err(format!("there is no upgrade from version {version}").into())
    }

    /// The types of message that it takes.
    fn message_types(&self) -> MessageTypes {
        MessageTypes::of::<Self::Message>()
    }

    /// The types of call that it can make.
    fn call_types(&self) -> MessageTypes {
        MessageTypes::of::<Self::Call>()
    }
}

/// Everything that can happen to a [`Machine`].
pub enum Input<M: Machine> {
    /// A message came.
    Message(M::Message),
    /// A timer fired.
    Timer(M::Timer),
    /// A call returned. It may be one that was replaced or cancelled after it had started.
    Returned(M::Outcome),
    /// A call has used up its attempts, for this cause. It may have taken effect all the same.
    CallFailed(M::Call, String),
}

impl<M> fmt::Debug for Input<M>
where
    M: Machine<Message: fmt::Debug, Timer: fmt::Debug, Call: fmt::Debug, Outcome: fmt::Debug>,
{
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Message(message) => message.fmt(f),
            Self::Timer(timer) => timer.fmt(f),
            Self::Returned(outcome) => outcome.fmt(f),
            Self::CallFailed(call, cause) => write!(f, "{call:?} failed: {cause}"),
        }
    }
}
