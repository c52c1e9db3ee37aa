//! Starts the timers, calls and retries that have come due, and renews their leases.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use opentelemetry::context::FutureExt;
use tokio::time::timeout;

use super::failure::FailedAttempt;
use super::job::{Job, Origin};
use super::leases::Claim;
use super::limits::Permit;
use super::mounted::Mounted;
use crate::context::Context;
use crate::error::{Error, Failure, catch, catch_async};
use crate::event::Event;
use crate::message::MessageTypes;
use crate::service::Service;
use crate::spans::Span;
use crate::store::database::POLL;
use crate::store::tasks::{self, Task, TaskKind};

const MAX_CLAIM: usize = 500;
/// Few, because new calls cannot have the permits that a claim is holding.
const FIRST_CLAIM: usize = 8;
const POLL_WITH_BACKLOG: Duration = Duration::from_millis(20);

impl<S: Service> Mounted<S> {
    pub async fn schedule(self: Arc<Self>) {
        loop {
            let old = self.leases.due_for_renewal();
            if !old.is_empty() {
                self.db.run(|mut db| async move { tasks::renew(&mut db, &old).await }).await;
            }
            let has_backlog = self.claim().await == Some(true);
            let _ = timeout(
                if has_backlog { POLL_WITH_BACKLOG } else { POLL },
                self.wake_scheduler.notified(),
            )
            .await;
        }
    }

    /// Takes what is due and has a permit. Tells whether more may be waiting.
    async fn claim(self: &Arc<Self>) -> Option<bool> {
        let mut offers = Vec::new();
        for (queue, limiter) in &self.limiters {
            let most = if limiter.has_backlog.load(SeqCst) { MAX_CLAIM } else { FIRST_CLAIM };
            let permits = Vec::from_iter(std::iter::from_fn(|| limiter.acquire()).take(most));
            offers.extend((!permits.is_empty()).then_some((queue.as_str(), limiter, permits)));
        }
        let queues =
            Vec::from_iter(offers.iter().map(|(queue, _, permits)| (*queue, permits.len())));
        let known = MessageTypes::union([
            self.service.message_types(),
            self.service.timer_types(),
            self.service.call_types(),
        ]);
        let claiming = self.db.run(|mut db| async move {
            tasks::claim(&mut db, self.owner(), &queues, known.names()).await
        });
        let mut due = claiming.await?;

        for (queue, limiter, mut permits) in offers {
            for task in due.extract_if(.., |task| task.kind.queue(&task.r#type) == queue) {
                self.start(task, None, permits.pop());
            }
            limiter.has_backlog.store(permits.is_empty(), SeqCst);
            limiter.give_back(permits);
        }
        Some(self.limiters.values().any(|limiter| limiter.has_backlog.load(SeqCst)))
    }

    /// Starts on a task whose lease this process holds.
    pub fn start(self: &Arc<Self>, task: Task, event: Option<Event>, permit: Option<Permit>) {
        if let Some(claim) = self.leases.hold(task) {
            tokio::spawn(Box::pin(self.clone().run(claim, event, permit)));
        }
    }

    async fn run(self: Arc<Self>, claim: Claim, event: Option<Event>, mut permit: Option<Permit>) {
        let event = match event.map_or_else(|| Event::parse(&claim.task.body), Ok) {
            Ok(event) => Arc::new(event),
            Err(error) => {
                let failed = FailedAttempt::new(&self.db, claim.task.clone(), None, &error.into());
                return failed.store(&self.db, self.owner(), false).await;
            }
        };
        let (kind, mut context) = (claim.task.kind, event.context.clone());
        if claim.task.is_recurring {
            // Each time is a saga of its own, so that its history expires.
            context.correlation_id = claim.task.id;
        }
        let origin = Origin::Task(event.clone(), claim);
        let mut span = if kind == TaskKind::Retry {
            Span::default()
        } else {
            Span::internal(&event.name, &context)
        };
        (context.trace, context.attempt) = (span.trace(), origin.attempt());
        let input = match kind {
            TaskKind::Call => Box::pin(self.call(&event, &span, &context, permit.take())).await,
            TaskKind::Timer => self.fire(&event),
            _ => self.read(&event).and_then(|read| {
                let input;
                (input, span, context) = read.ok_or(Error::Unexpected)?;
                Ok(input)
            }),
        };
        match input {
            Ok(input) => {
                self.enqueue(Job { _permit: permit, ..Job::new(input, span, context, origin) })
            }
            Err(failure) => Box::pin(self.retry(origin, span, Some(context), failure)).await,
        }
    }

    pub fn fire(&self, timer: &Event) -> Result<S::Input, Failure> {
        Ok(catch(|| self.service.on_timer(timer.payload()?).ok_or(Error::Unexpected))??)
    }

    async fn call(
        &self,
        event: &Event,
        span: &Span,
        context: &Context,
        permit: Option<Permit>,
    ) -> Result<S::Input, Failure> {
        let calling = async { self.service.call(event.payload()?, context).await };
        let result = catch_async(calling.with_context(span.scope())).await;
        drop(permit);
        if self.limiters.get(&event.name).is_some_and(|limiter| limiter.has_backlog.load(SeqCst)) {
            self.wake_scheduler.notify_one();
        }
        result
    }
}
