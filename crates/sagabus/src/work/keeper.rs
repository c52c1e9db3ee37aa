//! Keeps promises that have come due, and holds their leases until their results are committed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use opentelemetry::context::FutureExt;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::sleep;

use super::job::{Job, Origin};
use super::setback;
use crate::bus::POLL;
use crate::error::{catch_async, describe};
use crate::event::Event;
use crate::spans::Span;
use crate::store::promises::{self, Kind, Promise, Ticket};
use crate::store::statement::Statement;
use crate::{Bus, Failure, Service};

/// High, so that slow calls do not hold up quick ones.
const MAX_CALLS: usize = 2048;
/// Promises beyond this stay in the table until there is room.
const MAX_HELD: usize = 16_384;
const CLAIM_BATCH: usize = 500;
const RENEW_AFTER: Duration = Duration::from_secs(1);

/// When each held promise's lease was last set.
#[derive(Clone, Default)]
struct Leases(Arc<Mutex<HashMap<Ticket, Instant>>>);

impl Leases {
    fn lock(&self) -> MutexGuard<'_, HashMap<Ticket, Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn due_for_renewal(&self) -> Vec<Ticket> {
        let now = Instant::now();
        let mut leases = self.lock();
        let old = leases.iter_mut().filter(|(_, since)| now - **since > RENEW_AFTER);
        old.map(|(ticket, since)| {
            *since = now;
            ticket.clone()
        })
        .collect()
    }
}

/// A promise in this process's hands. Its lease is renewed until this is dropped.
pub struct Claim {
    pub promise: Promise,
    leases: Leases,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.leases.lock().remove(&self.promise.ticket);
    }
}

pub struct Keeper<S: Service> {
    bus: Bus,
    service: Arc<S>,
    jobs: mpsc::Sender<Job<S>>,
    leases: Leases,
    calls: Semaphore,
}

impl<S: Service> Keeper<S> {
    pub fn start(bus: &Bus, service: Arc<S>, jobs: mpsc::Sender<Job<S>>) -> Arc<Self> {
        let calls = Semaphore::new(MAX_CALLS);
        let keeper =
            Arc::new(Self { bus: bus.clone(), service, jobs, leases: Leases::default(), calls });
        bus.0.work.spawn(keeper.clone().poll());
        keeper
    }

    async fn poll(self: Arc<Self>) {
        let pool = self.bus.pool();
        loop {
            let old = self.leases.due_for_renewal();
            if !old.is_empty() {
                self.bus.query(promises::renew(pool, &old)).await;
            }
            let room = (2 * MAX_CALLS).saturating_sub(self.leases.lock().len()).min(CLAIM_BATCH);
            let due = self.bus.query(promises::claim(pool, room)).await.unwrap_or_default();
            let more = due.len() == CLAIM_BATCH;
            due.into_iter().for_each(|promise| self.take(promise));
            if !more {
                sleep(POLL).await;
            }
        }
    }

    /// Starts on a promise whose lease this process holds.
    pub fn take(self: &Arc<Self>, promise: Promise) {
        let mut leases = self.leases.lock();
        if leases.len() < MAX_HELD
            && leases.insert(promise.ticket.clone(), Instant::now()).is_none()
        {
            drop(leases);
            tokio::spawn(self.clone().keep(Claim { promise, leases: self.leases.clone() }));
        }
    }

    async fn keep(self: Arc<Self>, claim: Claim) {
        let event = match Event::parse(&claim.promise.body) {
            Ok(event) => event,
            Err(error) => {
                return setback::retry_stored(&self.bus, &claim.promise, error.into()).await;
            }
        };
        let job = match claim.promise.kind {
            Kind::Promise => {
                let span = Span::internal(&event.name, &event.context);
                match self.call(&event, &span).await {
                    Ok(input) => Job::new(
                        input,
                        span,
                        event.context.clone(),
                        Some(event),
                        Origin::Stored(claim),
                    ),
                    Err(failure) => {
                        span.fail(&describe(&failure));
                        return setback::retry_stored(&self.bus, &claim.promise, failure).await;
                    }
                }
            }
            Kind::Incoming => match event.input::<S>() {
                Ok(input) => Job::for_message(&self.bus, input, event, Origin::Stored(claim)),
                Err(failure) => {
                    return setback::retry_stored(&self.bus, &claim.promise, failure).await;
                }
            },
            Kind::Outgoing => {
                return self
                    .bus
                    .query(self.return_to_outbox(&claim, &event))
                    .await
                    .unwrap_or_default();
            }
        };
        // Refused only at shutdown, after which the lease runs out.
        drop(self.jobs.send(job).await);
    }

    async fn call(&self, event: &Event, span: &Span) -> Result<S::Input, Failure> {
        let _permit = self.calls.acquire().await?;
        let keeping = async { self.service.keep(event.payload()?).await };
        catch_async(keeping.with_context(span.scope())).await
    }

    async fn return_to_outbox(&self, claim: &Claim, event: &Event) -> sqlx::Result<()> {
        let mut tx = self.bus.pool().begin().await?;
        if !promises::finish(&mut tx, &[&claim.promise.ticket]).await?.is_empty() {
            Statement::default().append_to_outbox(&[event], event.time).execute(&mut tx).await?;
        }
        tx.commit().await
    }
}
