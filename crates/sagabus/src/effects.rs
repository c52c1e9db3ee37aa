use chrono::{DateTime, Utc};

use crate::Context;

/// What one decision asks for besides new state. It takes effect only if the state is committed.
///
/// It is plain data, so a rule can be tested with no database and no broker:
///
/// ```
/// # use sagabus::{Effects, Never};
/// fn greet(effects: &mut Effects<&str, Never>) {
///     effects.publish("hello");
/// }
///
/// let mut effects = Effects::at(chrono::DateTime::UNIX_EPOCH);
/// greet(&mut effects);
/// assert_eq!(effects.messages, ["hello"]);
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Effects<M, P> {
    /// The time of the decision. Rules read no clock of their own.
    pub now: DateTime<Utc>,
    /// What the messages and promises inherit.
    pub context: Context,
    /// Messages for the outbox.
    pub messages: Vec<M>,
    /// Changes to promises, by key. Keys are private to the correlation id.
    pub promises: Vec<(&'static str, Change<P>)>,
}

/// A change to the promise under one key.
#[derive(Debug, PartialEq)]
pub enum Change<P> {
    /// Keep it at or after this time.
    Schedule(P, DateTime<Utc>),
    /// Keep it when an operator says so. The text is the cause.
    Park(P, String),
    /// Forget it.
    Cancel,
}

impl<M, P> Effects<M, P> {
    /// No effects yet.
    pub fn at(now: DateTime<Utc>) -> Self {
        Self::under(Context::default(), now)
    }

    pub(crate) fn under(context: Context, now: DateTime<Utc>) -> Self {
        Self { now, context, messages: Vec::new(), promises: Vec::new() }
    }

    /// Sends a message, at least once.
    pub fn publish(&mut self, message: M) {
        self.messages.push(message);
    }

    /// Makes a promise for a set time, in place of any other under its key.
    pub fn schedule(&mut self, key: &'static str, due: DateTime<Utc>, promise: P) {
        self.promises.push((key, Change::Schedule(promise, due)));
    }

    /// Makes a promise that is kept straight after the commit: the way to call the outside world.
    pub fn call(&mut self, key: &'static str, promise: P) {
        self.schedule(key, self.now, promise);
    }

    /// Lists a promise among the failed messages, unless its key is already in use.
    pub fn park(&mut self, key: &'static str, promise: P, cause: impl Into<String>) {
        self.promises.push((key, Change::Park(promise, cause.into())));
    }

    /// Withdraws the promise under this key, if there is one.
    pub fn cancel(&mut self, key: &'static str) {
        self.promises.push((key, Change::Cancel));
    }
}
