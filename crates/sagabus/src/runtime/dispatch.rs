//! Gives each message to every consumer on the bus that takes its type.

use std::sync::{Arc, PoisonError, RwLock};

use futures::future::BoxFuture;
use sqlx::{Connection, PgConnection};
use tokio::sync::mpsc;

use super::failure::FailedAttempt;
use super::job::{Job, Origin};
use super::mounted::Mounted;
use crate::broker::consumer::{Ack, Delivered};
use crate::decode::{Incoming, Rejected, decode};
use crate::error::{Error, Failure, describe};
use crate::event::Event;
use crate::message::MessageTypes;
use crate::service::Service;
use crate::store::database::Database;
use crate::store::failed;
use crate::store::statement::Statement;
use crate::store::tasks::{self, Owner, Task, TaskKind};

const REDELIVERY_BATCH: usize = 200;

/// A mounted service, whatever its types.
pub trait Consumer: Send + Sync {
    fn name(&self) -> &'static str;
    fn message_types(&self) -> MessageTypes;
    /// Tells whether it wants the message. With an `ack`, it also takes it.
    fn offer(&self, event: &Arc<Event>, ack: Option<&Ack>) -> Result<bool, Failure>;
    /// What is wrong with its stored state, timers and calls, if this version cannot read them.
    fn check_stored<'a>(
        &'a self,
        db: &'a mut PgConnection,
    ) -> BoxFuture<'a, sqlx::Result<Option<String>>>;
}

impl<S: Service> Consumer for Mounted<S> {
    fn name(&self) -> &'static str {
        self.service.name()
    }

    fn message_types(&self) -> MessageTypes {
        self.service.message_types()
    }

    fn offer(&self, event: &Arc<Event>, ack: Option<&Ack>) -> Result<bool, Failure> {
        let Some((input, span, context)) = self.read(event)? else { return Ok(false) };
        ack.inspect(|ack| {
            self.enqueue(Job::new(
                input,
                span,
                context,
                Origin::Delivery(event.clone(), ack.share()),
            ))
        });
        Ok(true)
    }

    fn check_stored<'a>(
        &'a self,
        db: &'a mut PgConnection,
    ) -> BoxFuture<'a, sqlx::Result<Option<String>>> {
        let read = |task: &Task| -> Result<(), Failure> {
            let (event, is_call) = (Event::parse(&task.body)?, task.kind == TaskKind::Call);
            let known =
                if is_call { self.service.call_types() } else { self.service.timer_types() };
            known.contains(&event.name).then_some(()).ok_or("this version has no such type")?;
            if is_call {
                event.payload::<S::Call>().map(drop).map_err(Into::into)
            } else {
                self.fire(&event).map(drop)
            }
        };
        Box::pin(async move {
            let calls = self.service.call_types().names().unwrap_or_default();
            if !calls.is_empty() {
                tasks::reclassify(db, self.owner(), &calls).await?;
            }
            let sample = tasks::sample(db, self.owner()).await?;
            let unreadable = |task: &Task| {
                Some(format!(
                    "a stored {} cannot be read: {}",
                    task.r#type,
                    describe(&read(task).err()?)
                ))
            };
            Ok(sample
                .iter()
                .find_map(unreadable)
                .or(self.service.check_stored(db, self.db.service()).await?))
        })
    }
}

type Route = (MessageTypes, Arc<dyn Consumer>);

pub struct Dispatcher {
    db: Arc<Database>,
    routes: RwLock<Arc<[Route]>>,
}

impl Dispatcher {
    pub fn new(db: Arc<Database>) -> Self {
        Self { db, routes: RwLock::default() }
    }

    /// Adds a consumer, if there is one, and asks them all for their types again.
    pub fn update(&self, new: Option<Arc<dyn Consumer>>) {
        let mut routes = self.routes.write().unwrap_or_else(PoisonError::into_inner);
        let consumers = routes.iter().map(|(_, consumer)| consumer.clone()).chain(new);
        *routes = consumers.map(|consumer| (consumer.message_types(), consumer)).collect();
    }

    pub fn consumers(&self) -> Vec<Arc<dyn Consumer>> {
        self.routes().iter().map(|(_, consumer)| consumer.clone()).collect()
    }

    pub fn message_types(&self) -> MessageTypes {
        MessageTypes::union(self.routes().iter().map(|(types, _)| types.clone()))
    }

    pub async fn run(self: Arc<Self>, mut deliveries: mpsc::UnboundedReceiver<Delivered>) {
        while let Some((events, ack)) = deliveries.recv().await {
            let routes = self.routes();
            for event in events {
                for (consumer, failed) in self.offer(&routes, event, Some(&ack)).1 {
                    failed.store(&self.db, self.owner(consumer), true).await;
                }
            }
            ack.done();
        }
    }

    /// Offers again some messages that no consumer took. Tells whether there may be more.
    pub async fn redeliver(&self, db: &mut PgConnection) -> sqlx::Result<bool> {
        let (routes, mut tx) = (self.routes(), db.begin().await?);
        let stored = failed::take_incoming(
            &mut tx,
            self.db.service(),
            self.message_types().names(),
            REDELIVERY_BATCH,
        )
        .await?;
        let decoder = self.db.config.broker.as_ref().and_then(|broker| broker.decoder.as_ref());
        for task in &stored {
            let event = Event::parse(&task.body).map(|event| vec![Ok(event)]);
            for event in event.unwrap_or_else(|_| {
                decode(&Incoming { body: &task.body, ..Default::default() }, decoder)
            }) {
                let retry = event.as_ref().ok().map(|event| Task {
                    due: Some(self.db.now()),
                    ..Task::of_message(TaskKind::Retry, event)
                });
                let (takers, failures) = self.offer(&routes, event, None);
                let mut statement = Statement::default();
                takers.into_iter().for_each(|taker| {
                    statement.put_tasks(self.owner(taker), &Vec::from_iter(&retry), &[])
                });
                statement.execute(&mut tx).await?;
                for (consumer, failed) in failures {
                    failed.report(&self.db);
                    failed.statement(self.owner(consumer), true).execute(&mut tx).await?;
                }
            }
        }
        tx.commit().await?;
        Ok(stored.len() >= REDELIVERY_BATCH)
    }

    /// The consumers that want the event, and the failures to store.
    fn offer(
        &self,
        routes: &[Route],
        event: Result<Event, Rejected>,
        ack: Option<&Ack>,
    ) -> (Vec<&'static str>, Vec<(&'static str, FailedAttempt)>) {
        let (mut takers, mut failures) = (Vec::new(), Vec::new());
        let event = match event {
            Ok(event) => Arc::new(event),
            Err((body, failure)) => {
                return (
                    takers,
                    vec![(
                        "",
                        FailedAttempt::new(
                            &self.db,
                            Task::unreadable(TaskKind::Incoming, body),
                            None,
                            &failure,
                        ),
                    )],
                );
            }
        };
        let failed = |kind, failure: Failure| {
            FailedAttempt::new(&self.db, Task::of_message(kind, &event), Some(&event), &failure)
        };
        let mut why_untaken = Error::UnknownType;
        for (_, consumer) in routes.iter().filter(|(types, _)| types.contains(&event.name)) {
            match consumer.offer(&event, ack) {
                Ok(true) => takers.push(consumer.name()),
                Ok(false) => why_untaken = Error::Unexpected,
                Err(failure) => failures.push((consumer.name(), failed(TaskKind::Retry, failure))),
            }
        }
        if takers.is_empty() && failures.is_empty() {
            failures.push(("", failed(TaskKind::Incoming, why_untaken.into())));
        }
        (takers, failures)
    }

    fn routes(&self) -> Arc<[Route]> {
        self.routes.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn owner(&self, consumer: &'static str) -> Owner<'_> {
        Owner { service: self.db.service(), consumer }
    }
}
