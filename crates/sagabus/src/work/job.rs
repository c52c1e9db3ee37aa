use tokio::sync::oneshot;
use uuid::Uuid;

use super::keeper::Claim;
use super::setback;
use crate::broker::consumer::Receipt;
use crate::error::{describe, outage};
use crate::event::Event;
use crate::spans::Span;
use crate::store::promises::Kind;
use crate::{Bus, Context, Failure, Service, SubmitError};

/// An input on its way through a transaction.
pub struct Job<S: Service> {
    pub input: S::Input,
    pub span: Span,
    /// What its effects inherit.
    pub context: Context,
    /// The message or promise behind it. A request has none.
    pub event: Option<Event>,
    pub origin: Origin<S>,
    /// It was in a COMMIT that went unanswered.
    pub in_doubt: bool,
}

/// Who must hear how the job ended.
pub enum Origin<S: Service> {
    Request(oneshot::Sender<Result<S::Reply, SubmitError>>),
    Delivery(Receipt),
    /// A promise, or a message that failed before.
    Stored(Claim),
}

impl<S: Service> Job<S> {
    pub fn new(
        input: S::Input,
        span: Span,
        context: Context,
        event: Option<Event>,
        origin: Origin<S>,
    ) -> Self {
        let context = Context { trace: span.trace(), ..context };
        Self { input, span, context, event, origin, in_doubt: false }
    }

    pub fn for_message(bus: &Bus, input: S::Input, event: Event, origin: Origin<S>) -> Self {
        let span = Span::process(&event.name, bus.name(), &event.context).of_message(event.id);
        let context = Context { causation_id: Some(event.id), ..event.context.clone() };
        Self::new(input, span, context, Some(event), origin)
    }

    pub fn claim(&self) -> Option<&Claim> {
        match &self.origin {
            Origin::Stored(claim) => Some(claim),
            _ => None,
        }
    }

    pub fn is_promise(&self) -> bool {
        self.claim().is_some_and(|claim| claim.promise.kind == Kind::Promise)
    }

    /// Only messages pass through the inbox.
    pub fn inbox_key(&self) -> Option<(Uuid, Uuid)> {
        let message = self.event.as_ref().filter(|_| !self.is_promise())?;
        Some((message.context.correlation_id, message.id))
    }

    /// A request that has certainly stored nothing, and so can be turned away.
    pub fn can_be_refused(&self) -> bool {
        matches!(self.origin, Origin::Request(_)) && !self.in_doubt
    }

    pub fn refuse(self) {
        if let Origin::Request(caller) = self.origin {
            let _ = caller.send(Err(SubmitError::Unavailable));
        }
    }

    /// After the commit. There is no reply for a duplicate or a stale promise.
    pub fn succeed(self, bus: &Bus, reply: Option<S::Reply>) {
        match (self.origin, reply) {
            (Origin::Request(caller), Some(reply)) => drop(caller.send(Ok(reply))),
            (Origin::Delivery(receipt), _) => receipt.sign(bus),
            _ => {}
        }
    }

    pub async fn fail(self, bus: &Bus, failure: Failure) {
        self.span.fail(&describe(&failure));
        match (self.origin, self.event) {
            (Origin::Request(caller), _) => {
                let error = match outage(&failure) {
                    _ if self.in_doubt => SubmitError::Unknown,
                    Some(_) => SubmitError::Unavailable,
                    None => SubmitError::Failed(failure),
                };
                let _ = caller.send(Err(error));
            }
            (Origin::Delivery(receipt), Some(event)) => {
                setback::store_incoming(bus, event.body.as_bytes(), failure).await;
                receipt.sign(bus);
            }
            (Origin::Stored(claim), _) => setback::retry_stored(bus, &claim.promise, failure).await,
            (Origin::Delivery(_), None) => unreachable!("a delivery always has its event"),
        }
    }
}
