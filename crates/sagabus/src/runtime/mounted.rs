//! A service on a bus: what its workers, its scheduler and its callers share.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Notify, mpsc};

use super::job::Job;
use super::leases::Leases;
use super::limits::Limiter;
use crate::broker::relay::Relay;
use crate::config::CallLimit;
use crate::context::Context;
use crate::error::{Failure, catch};
use crate::event::Event;
use crate::service::Service;
use crate::spans::Span;
use crate::store::database::Database;
use crate::store::tasks::{Owner, TaskKind};

pub type Queue<S> = mpsc::UnboundedReceiver<Job<S>>;

pub struct Mounted<S: Service> {
    pub db: Arc<Database>,
    pub relay: Arc<Relay>,
    pub service: S,
    /// Unbounded, because each source of jobs has a bound of its own.
    pub jobs: mpsc::UnboundedSender<Job<S>>,
    /// Jobs that have failed before have workers of their own, so that live work goes first.
    pub retries: mpsc::UnboundedSender<Job<S>>,
    /// By queue: timers, retries, and each type of call.
    pub limiters: BTreeMap<String, Limiter>,
    pub leases: Leases,
    pub wake_scheduler: Notify,
}

impl<S: Service> Mounted<S> {
    pub fn new(db: Arc<Database>, relay: Arc<Relay>, service: S) -> (Arc<Self>, [Queue<S>; 2]) {
        let ((jobs, job_queue), (retries, retry_queue)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let at_once =
            CallLimit::concurrency(if S::IS_BATCHED { 1000 } else { 8 * db.config.handlers });
        let stored =
            [TaskKind::Timer, TaskKind::Retry].map(|kind| (kind.queue("").to_owned(), at_once));
        let calls = service.call_types().names().expect("calls must be a plain enum");
        let calls = calls.into_iter().map(|name| (name.clone(), db.config.call_limit_of(&name)));
        let limiters =
            calls.chain(stored).map(|(queue, limit)| (queue, Limiter::new(limit))).collect();
        let (leases, wake_scheduler) = Default::default();
        (
            Arc::new(Self { db, relay, service, jobs, retries, limiters, leases, wake_scheduler }),
            [job_queue, retry_queue],
        )
    }

    pub fn owner(&self) -> Owner<'_> {
        Owner { service: self.db.service(), consumer: self.service.name() }
    }

    /// A message's input, span and context, unless the service does not want it.
    pub fn read(&self, event: &Event) -> Result<Option<(S::Input, Span, Context)>, Failure> {
        let mut context = Context { causation_id: Some(event.id), ..event.context.clone() };
        let input = catch(|| {
            event.payload().map(|message| self.service.on_message(message, &mut context))
        })??;
        Ok(input.map(|input| {
            (
                input,
                Span::process(&event.name, self.db.service(), &context).of_message(event.id),
                context,
            )
        }))
    }

    /// A job is refused only at shutdown. Its delivery or its lease then brings it back.
    pub fn enqueue(&self, job: Job<S>) {
        let has_failed = job
            .origin
            .task()
            .is_some_and(|task| task.kind != TaskKind::Call && task.cause.is_some());
        let _ = if has_failed { &self.retries } else { &self.jobs }.send(job);
    }
}
