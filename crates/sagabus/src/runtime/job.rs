use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;
use uuid::Uuid;

use super::leases::Claim;
use super::limits::Permit;
use crate::broker::consumer::Ack;
use crate::context::Context;
use crate::error::SubmitError;
use crate::event::Event;
use crate::service::Service;
use crate::spans::Span;
use crate::store::tasks::{Task, TaskKind};

/// An input on its way through a transaction.
pub struct Job<S: Service> {
    pub input: S::Input,
    pub span: Span,
    /// What its effects inherit.
    pub context: Context,
    pub origin: Origin<S>,
    /// The failure that the input reports, if it stands in for one that used up its attempts.
    pub given_up: Option<String>,
    /// Its place among the jobs of its kind.
    pub _permit: Option<Permit>,
}

/// Who must hear how the job ended.
pub enum Origin<S: Service> {
    Request(Request<S>),
    Delivery(Arc<Event>, Ack),
    Task(Arc<Event>, Claim),
}

pub struct Request<S: Service> {
    pub caller: oneshot::Sender<Result<S::Reply, SubmitError>>,
    /// After this it is refused, while its caller is still there to hear that.
    pub deadline: Instant,
    /// It was in a commit that went unanswered.
    pub in_doubt: bool,
}

impl<S: Service> Job<S> {
    pub fn new(input: S::Input, span: Span, mut context: Context, origin: Origin<S>) -> Self {
        context.trace = span.trace();
        context.attempt = origin.attempt();
        Self { input, span, context, origin, given_up: None, _permit: None }
    }

    /// The id under which the journal remembers it. Only requests may take effect twice.
    pub fn input_id(&self) -> Option<Uuid> {
        match &self.origin {
            Origin::Request(_) => None,
            Origin::Task(_, claim) if claim.task.kind != TaskKind::Retry => Some(claim.task.id),
            Origin::Delivery(event, _) | Origin::Task(event, _) => Some(event.id),
        }
    }

    pub fn timer(&self) -> Option<&Task> {
        self.origin.task().filter(|task| task.kind == TaskKind::Timer)
    }
}

impl<S: Service> Origin<S> {
    pub fn event(&self) -> Option<&Arc<Event>> {
        match self {
            Self::Request(_) => None,
            Self::Delivery(event, _) | Self::Task(event, _) => Some(event),
        }
    }

    pub fn task(&self) -> Option<&Task> {
        match self {
            Self::Task(_, claim) => Some(&claim.task),
            _ => None,
        }
    }

    pub fn attempt(&self) -> u32 {
        self.task().map_or(0, |task| task.attempts.unsigned_abs()) + 1
    }
}
