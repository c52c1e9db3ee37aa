use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::context::Context;
use crate::error::Error;
use crate::message::{Never, Payload, RawMessage};

/// What one decision asks for besides new state. It takes effect only if the state is committed.
///
/// It is plain data, so a rule can be tested with no database and no broker:
///
/// ```
/// # use sagabus::Effects;
/// #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
/// #[serde(tag = "type", content = "data")]
/// enum Greeting { Hello }
///
/// let mut effects: Effects = Effects::at(chrono::DateTime::UNIX_EPOCH);
/// effects.publish(Greeting::Hello);
/// assert_eq!(effects.published::<Greeting>(), [Greeting::Hello]);
/// ```
#[derive(Debug)]
pub struct Effects<Timer = Never, Call = Never> {
    /// The time of the decision, by the database's clock. Rules read no clock of their own.
    pub now: DateTime<Utc>,
    /// What the messages, timers and calls inherit.
    pub context: Context,
    /// Changes to timers and calls, by key. Keys are private to the correlation id.
    pub changes: Vec<(&'static str, Change<Timer, Call>)>,
    pub(crate) messages: Vec<Result<RawMessage, Error>>,
}

/// A change to the timer or call under one key. Each replaces what was there.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<Timer, Call> {
    /// Fire this timer at or after this time.
    Schedule(Timer, DateTime<Utc>),
    /// Make this call.
    Call(Call),
    /// Make this call when an operator says so. The text is the cause.
    DeadLetter(Call, String),
    /// Forget it.
    Cancel,
}

impl<Timer, Call> Effects<Timer, Call> {
    /// No effects yet.
    pub fn at(now: DateTime<Utc>) -> Self {
        Self::under(Context::default(), now)
    }

    pub(crate) fn under(context: Context, now: DateTime<Utc>) -> Self {
        Self { now, context, changes: Vec::new(), messages: Vec::new() }
    }

    /// Sends a [`Payload`], at least once.
    pub fn publish(&mut self, message: impl Serialize) {
        self.messages.push(RawMessage::of(&message));
    }

    /// Sets a timer.
    pub fn schedule(&mut self, key: &'static str, due: DateTime<Utc>, timer: Timer) {
        self.changes.push((key, Change::Schedule(timer, due)));
    }

    /// Calls the outside world after the commit, at least once.
    ///
    /// If a call under the same key is in progress, this one waits until that has ended. So give a
    /// call and its undo one key.
    pub fn call(&mut self, key: &'static str, call: Call) {
        self.changes.push((key, Change::Call(call)));
    }

    /// Lists a call among the failed messages, to be made when an operator retries it.
    pub fn dead_letter(&mut self, key: &'static str, call: Call, cause: impl Into<String>) {
        self.changes.push((key, Change::DeadLetter(call, cause.into())));
    }

    /// Withdraws a timer, or a call. One that has started runs on, and its result is still decided.
    pub fn cancel(&mut self, key: &'static str) {
        self.changes.push((key, Change::Cancel));
    }

    /// Those of the published messages that are an `M`.
    pub fn published<M: Payload>(&self) -> Vec<M> {
        self.messages.iter().flatten().flat_map(RawMessage::read).collect()
    }
}

impl<Timer: Serialize, Call: Serialize> Change<Timer, Call> {
    pub(crate) fn into_raw(self) -> Result<Change<RawMessage, RawMessage>, Error> {
        Ok(match self {
            Self::Schedule(timer, due) => Change::Schedule(RawMessage::of(&timer)?, due),
            Self::Call(call) => Change::Call(RawMessage::of(&call)?),
            Self::DeadLetter(call, cause) => Change::DeadLetter(RawMessage::of(&call)?, cause),
            Self::Cancel => Change::Cancel,
        })
    }
}
