use std::sync::{Arc, Once};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{PgConnection, PgPool};
use tokio::sync::{Notify, watch};
use uuid::Uuid;

use crate::broker::consumer::{self, Subscription};
use crate::broker::relay::Relay;
use crate::broker::sweep::Sweep;
use crate::config::{Config, Source};
use crate::context::Context;
use crate::decode::to_uuid;
use crate::effects::{Change, Effects};
use crate::error::Error;
use crate::event::Event;
use crate::handler::{Handler, Handlers};
use crate::health::{Health, STORED_DATA};
use crate::message::RawMessage;
use crate::runtime::dispatch::{Consumer, Dispatcher};
use crate::runtime::requests::Requests;
use crate::runtime::{self, housekeeping};
use crate::service::Service;
use crate::stage::Stage;
use crate::store::database::Database;
use crate::store::journal::{self, Record};
use crate::store::outbox;
use crate::store::statement::Statement;
use crate::store::tasks::{self, Task, TaskKind};
use crate::store::writes::Writes;

/// A slow handler takes few deliveries ahead: it would keep them from its replicas, and hold them
/// past the broker's timeout for an ack.
const PREFETCH_PER_INPUT: usize = 32;
const MAX_PREFETCH: usize = 256;

/// One service's connection to its database and the broker. Clones share everything.
///
/// It runs until [`shutdown`](Self::shutdown), even if it is dropped.
#[derive(Clone)]
pub struct Bus(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub db: Arc<Database>,
    pub wake_housekeeping: Arc<Notify>,
    relay: Arc<Relay>,
    sweep: Arc<Sweep>,
    dispatcher: Arc<Dispatcher>,
    handlers: Handlers,
    subscription: watch::Sender<Subscription>,
    consuming: Once,
    // Stopped in this order, so that what is committed can still be sent.
    work: Stage,
    sweeping: Stage,
    transport: Stage,
}

impl Bus {
    /// Starts the relay and the housekeeping. It returns at once and connects in the background,
    /// for as long as it takes; [`health`](Self::health) tells how that is going.
    ///
    /// The tables must exist: see [`migrate`](crate::migrate). Call it inside a Tokio runtime. Then add
    /// all handlers, sagas and services with no `await` between them, so that none misses a message.
    pub fn start(pool: PgPool, config: Config) -> Self {
        assert!(!config.name.is_empty(), "a bus needs the name of its service");
        let db = Arc::new(Database::new(pool, config));
        let (work, sweeping, transport): (Stage, Stage, Stage) = Default::default();
        let (sweep, wake_housekeeping): (Arc<Sweep>, Arc<Notify>) = Default::default();
        let (relay, dispatcher) =
            (Relay::start(&db, &transport), Arc::new(Dispatcher::new(db.clone())));
        if db.config.broker.is_some() {
            sweeping.spawn_graceful(sweep.clone().run(
                db.clone(),
                relay.clone(),
                sweeping.stop.clone(),
            ));
            #[cfg(feature = "cdc")]
            if db.config.source == Source::Cdc {
                db.health.starting(crate::health::CAPTURE);
                transport.spawn(crate::broker::cdc::run(db.clone(), relay.clone()));
            }
        }
        work.spawn(housekeeping::run(db.clone(), dispatcher.clone(), wake_housekeeping.clone()));
        let (handlers, subscription, consuming) =
            (Handlers::default(), watch::Sender::default(), Once::new());
        Self(Arc::new(Shared {
            db,
            wake_housekeeping,
            relay,
            sweep,
            dispatcher,
            handlers,
            subscription,
            consuming,
            work,
            sweeping,
            transport,
        }))
    }

    /// Starts giving messages, timers, calls and requests to a load, decide, save service.
    ///
    /// # Panics
    /// If something of the same name runs on this bus, or it takes messages and the topology has no queue for this bus.
    #[track_caller]
    pub fn serve<S: Service>(&self, service: S) -> Requests<S> {
        let (Shared { db, relay, work, dispatcher, .. }, name) = (&*self.0, service.name());
        assert!(
            dispatcher.consumers().iter().all(|other| other.name() != name),
            "two consumers on the bus {:?} have the name {name:?}, which is also that of its handlers if it is empty",
            db.service(),
        );
        let mounted = runtime::mount(db, relay, work, service);
        let inputs_at_once = if S::IS_BATCHED {
            db.config.workers.saturating_mul(db.config.max_batch)
        } else {
            db.config.handlers
        };
        self.subscribe(Some(mounted.clone()), inputs_at_once);
        Requests::new(mounted)
    }

    /// Starts giving a handler the messages and timers of its types. A bus runs any number of handlers.
    ///
    /// # Panics
    /// If the topology has no queue for this bus.
    #[track_caller]
    pub fn consume(&self, handler: impl Handler) {
        match self.0.handlers.add(handler) {
            true => drop(self.serve(self.0.handlers.clone())),
            false => self.subscribe(None, 0),
        }
    }

    #[track_caller]
    fn subscribe(&self, new: Option<Arc<dyn Consumer>>, inputs_at_once: usize) {
        let Shared { db, dispatcher, subscription, work, transport, .. } = &*self.0;
        dispatcher.update(new);
        db.health.starting(STORED_DATA);
        work.spawn(housekeeping::check_stored(db.clone(), dispatcher.clone()));
        let types = dispatcher.message_types();
        if db.config.broker.is_none() || types.is_empty() {
            return;
        }
        let Some(broker) = db.config.broker_with_queue() else {
            panic!(
                "the topology has no queue named {:?}, so this service would get no messages",
                db.service()
            );
        };
        let prefetch =
            inputs_at_once.max(1).saturating_mul(PREFETCH_PER_INPUT).min(MAX_PREFETCH) as u16;
        subscription.send_modify(|wanted| {
            (wanted.prefetch, wanted.patterns) = (wanted.prefetch.max(prefetch), types.patterns())
        });
        self.0.consuming.call_once(|| {
            work.spawn(dispatcher.clone().run(consumer::start(
                db,
                broker,
                transport,
                subscription.subscribe(),
            )));
        });
    }

    /// Stops or resumes taking messages from the queue. Requests, timers, calls and the relay go on.
    pub fn pause(&self, paused: bool) {
        self.0
            .subscription
            .send_if_modified(|wanted| std::mem::replace(&mut wanted.is_paused, paused) != paused);
    }

    /// Finishes the inputs already taken, sends what they published, and stops, within 7 seconds.
    /// What is left then stays in a table or the queue.
    pub async fn shutdown(&self) {
        self.0.work.finish(Duration::from_secs(3)).await;
        self.0.sweeping.finish(Duration::from_secs(1)).await;
        self.0.transport.finish(Duration::from_secs(3)).await;
    }

    /// What is down, for a readiness probe.
    pub fn health(&self) -> &Health {
        &self.0.db.health
    }

    /// The pool that the bus was started with.
    pub fn pool(&self) -> &PgPool {
        &self.0.db.pool
    }

    /// The time by the database's clock, which is the one that timers go by.
    pub fn now(&self) -> DateTime<Utc> {
        self.0.db.now()
    }
}

/// What a caller can do inside a transaction of its own.
impl Bus {
    /// Adds a message to the outbox. It is sent if, and only if, the transaction commits.
    pub async fn publish(
        &self,
        tx: &mut PgConnection,
        message: &impl Serialize,
        context: &Context,
    ) -> Result<(), Error> {
        let (config, now) = (&self.0.db.config, self.now());
        let (mut writes, mut effects): (_, Effects) =
            (Writes::new(config, ""), Effects::under(context.clone(), now));
        effects.publish(message);
        writes.add(Record::new(context.correlation_id, None, now), effects)?;
        let is_captured = config.source != Source::Handover;
        write(tx, &writes, if is_captured { outbox::LEASE } else { Duration::ZERO }).await?;
        if !is_captured {
            self.0.sweep.expect_row();
        }
        Ok(())
    }

    /// Sets a timer that this bus's handlers get at or after `due`. It replaces any other with the
    /// same key and correlation id.
    pub async fn schedule(
        &self,
        tx: &mut PgConnection,
        key: &str,
        due: DateTime<Utc>,
        timer: &impl Serialize,
        context: &Context,
    ) -> Result<(), Error> {
        self.change(tx, key, Change::Schedule(RawMessage::of(timer)?, due), context).await
    }

    /// Withdraws a timer, if it has not fired yet.
    pub async fn cancel(
        &self,
        tx: &mut PgConnection,
        key: &str,
        context: &Context,
    ) -> Result<(), Error> {
        self.change(tx, key, Change::Cancel, context).await
    }

    /// Sets a timer that one replica's handlers get at each multiple of `period` since 1970, until it
    /// is [cancelled](Self::cancel_recurring). Every replica may call this when it starts.
    ///
    /// A time that fails is tried again, and never ends the schedule. Times that were missed are skipped.
    pub async fn schedule_recurring(
        &self,
        tx: &mut PgConnection,
        key: &str,
        period: Duration,
        timer: &impl Serialize,
    ) -> Result<(), Error> {
        let event =
            Event::seal(&RawMessage::of(timer)?, self.0.db.service(), recurring(key), self.now())?;
        let period = Duration::from_millis(period.as_millis().clamp(1, u64::MAX.into()) as u64);
        Ok(tasks::put_schedule(
            tx,
            self.0.db.service(),
            &Task::new(TaskKind::Timer, key, &event, None),
            period,
        )
        .await?)
    }

    /// Ends a recurring schedule.
    pub async fn cancel_recurring(&self, tx: &mut PgConnection, key: &str) -> Result<(), Error> {
        self.cancel(tx, key, &recurring(key)).await
    }

    /// Records an id in the inbox, and tells whether it is new. For inputs that do not come
    /// through the bus, such as webhooks. A second transaction with the same id waits for the first.
    pub async fn deduplicate(&self, tx: &mut PgConnection, id: Uuid) -> Result<bool, Error> {
        Ok(journal::deduplicate(tx, self.0.db.service(), id).await?)
    }

    /// Looks for new outbox rows now. After a transaction that stayed open long after it published,
    /// this saves up to a quarter of that time, or 250 ms.
    pub fn wake(&self) {
        self.0.sweep.wake();
    }

    async fn change(
        &self,
        tx: &mut PgConnection,
        key: &str,
        change: Change<RawMessage, RawMessage>,
        context: &Context,
    ) -> Result<(), Error> {
        let mut writes = Writes::new(&self.0.db.config, "");
        writes.change(key, change, context, self.now())?;
        write(tx, &writes, Duration::ZERO).await
    }
}

async fn write(tx: &mut PgConnection, writes: &Writes<'_>, lease: Duration) -> Result<(), Error> {
    let mut statement = Statement::default();
    writes.add_to(&mut statement, lease);
    statement.execute(tx).await?;
    Ok(())
}

fn recurring(key: &str) -> Context {
    Context { correlation_id: to_uuid("recurring", key), ..Context::default() }
}
