//! Carries outbox rows to the broker, and deletes each once the broker has confirmed its events.
//!
//! Events leave at once, without waiting for earlier confirms. The rest is done in rounds, on two
//! channels in turn: while one sends, the other's confirms are gathered and its rows are deleted.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lapin::Channel;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::link::{Dialer, Link};
use super::publisher::{self, Published};
use crate::error::Failure;
use crate::event::Event;
use crate::health::PUBLISHER;
use crate::rows::column;
use crate::stage::Stage;
use crate::store::database::{Database, POLL};
use crate::store::outbox::{self, OutboxRow};
use crate::topology::Topology;

/// Rows that do not fit stay in the table for the sweep.
const BUFFERED_ROWS: usize = 1024;
const ROUND: Duration = Duration::from_millis(50);
const MAX_ROUND_BYTES: usize = 4 << 20;
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(10);

/// The way into the relay.
pub struct Relay {
    db: Arc<Database>,
    handed_over: mpsc::Sender<OutboxRow>,
    swept: mpsc::Sender<Vec<OutboxRow>>,
}

impl Relay {
    pub fn start(db: &Arc<Database>, transport: &Stage) -> Arc<Self> {
        let ((handed_over, new_rows), (swept, old_rows)) =
            (mpsc::channel(BUFFERED_ROWS), mpsc::channel(1));
        if let Some(broker) = &db.config.broker {
            let rows = Rows { new_rows, old_rows, stop: transport.stop.clone() };
            transport.spawn_graceful(run(db.clone(), Dialer::new(db, broker, PUBLISHER), rows));
        }
        Arc::new(Self { db: db.clone(), handed_over, swept })
    }

    /// Offers a row that has just been committed. A hint only: the sweep finds what is dropped here.
    pub fn hand_over(&self, row: OutboxRow) {
        if !row.events.is_empty() && self.db.health.is_sending() {
            let _ = self.handed_over.try_send(row);
        }
    }

    /// Waits until the relay has room for what a sweep finds.
    pub async fn reserve(&self) -> Option<mpsc::Permit<'_, Vec<OutboxRow>>> {
        self.swept.reserve().await.ok()
    }
}

struct Rows {
    new_rows: mpsc::Receiver<OutboxRow>,
    old_rows: mpsc::Receiver<Vec<OutboxRow>>,
    stop: CancellationToken,
}

impl Rows {
    /// Empty at shutdown.
    async fn next(&mut self) -> Vec<OutboxRow> {
        let mut rows = Vec::new();
        tokio::select! {
            biased;
            Some(old) = self.old_rows.recv() => rows = old,
            _ = self.new_rows.recv_many(&mut rows, BUFFERED_ROWS) => {}
            () = self.stop.cancelled() => {}
        }
        rows
    }
}

async fn run(db: Arc<Database>, mut dialer: Dialer, mut rows: Rows) {
    let stop = rows.stop.clone();
    while let Some(link) = stop.run_until_cancelled(dialer.connect()).await {
        let session = Session {
            db: &db,
            link: &link,
            topology: &dialer.broker.topology,
            warned: Mutex::default(),
        };
        match session.relay(&mut rows).await {
            Ok(()) => return,
            Err(failure) => dialer.lost(failure).await,
        }
    }
}

#[derive(Default)]
struct Round {
    rows: Vec<OutboxRow>,
    published: Vec<Published>,
}

struct Session<'a> {
    db: &'a Database,
    link: &'a Link,
    topology: &'a Topology,
    /// The routes that have been warned about.
    warned: Mutex<HashSet<String>>,
}

impl Session<'_> {
    async fn relay(&self, rows: &mut Rows) -> Result<(), Failure> {
        let mut channels =
            [self.link.channel.clone(), self.watch(self.link.connection.create_channel()).await?];
        for channel in &channels {
            self.watch(channel.confirm_select(Default::default())).await?;
        }
        self.check()?;
        let mut last = Round::default();
        loop {
            let settled = CancellationToken::new();
            let settling = async {
                let _done = settled.drop_guard_ref();
                self.settle(&channels[1], last).await
            };
            (last, ()) = tokio::try_join!(self.send(&channels[0], rows, &settled), settling)?;
            if last.rows.is_empty() {
                return Ok(());
            }
            channels.swap(0, 1);
        }
    }

    /// Sends what comes, until the round is over and the other channel is free.
    async fn send(
        &self,
        channel: &Channel,
        rows: &mut Rows,
        settled: &CancellationToken,
    ) -> Result<Round, Failure> {
        let (mut round, mut bytes) = (Round::default(), 0);
        let mut next = loop {
            tokio::select! {
                biased;
                first = rows.next() => break first,
                () = sleep(POLL) => self.check()?,
            }
        };
        let ends = Instant::now() + ROUND;
        let mut over = pin!(async { tokio::join!(sleep_until(ends), settled.cancelled()) });
        while !next.is_empty() {
            let events = Vec::from_iter(next.iter().flat_map(|row| &row.events));
            bytes += events.iter().map(|event| event.body.len()).sum::<usize>();
            round
                .published
                .extend(self.watch(publisher::publish(channel, self.topology, &events)).await?);
            round.rows.extend(next.into_iter().map(|row| OutboxRow { spans: Vec::new(), ..row }));
            next = tokio::select! {
                biased;
                _ = &mut over => Vec::new(),
                () = settled.cancelled(), if bytes >= MAX_ROUND_BYTES => Vec::new(),
                more = rows.next(), if bytes < MAX_ROUND_BYTES => more,
            };
        }
        Ok(round)
    }

    async fn settle(
        &self,
        channel: &Channel,
        Round { mut rows, published }: Round,
    ) -> Result<(), Failure> {
        if rows.is_empty() {
            return Ok(());
        }
        let untaken = self.watch(publisher::confirms(channel, published)).await?;
        let mut unsent = &untaken.returned | &untaken.refused;
        let events = Vec::from_iter(rows.iter().flat_map(|row| &row.events));
        if self.topology.is_packed() {
            let taken =
                Vec::from_iter(events.iter().copied().filter(|event| !unsent.contains(&event.id)));
            unsent.extend(
                self.watch(publisher::publish_outside(channel, self.topology, &taken)).await?,
            );
        }
        self.report(&events, &unsent);

        let mut changed = Vec::new();
        for mut row in rows.drain(..) {
            let before = row.events.len();
            row.events.retain(|event| unsent.contains(&event.id));
            changed.extend((row.events.len() < before).then_some(row));
        }
        let (done, partly_done): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|row| row.events.is_empty());
        // A row that is not deleted is sent again, and the inbox drops the copy.
        let tidying = self.db.run(|mut db| async move {
            outbox::remove(&mut db, &column(&done, |row| row.id)).await?;
            if partly_done.is_empty() {
                Ok(())
            } else {
                outbox::shrink(&mut db, &partly_done).await
            }
        });
        tidying.await;
        self.check()
    }

    fn report(&self, events: &[&Event], unsent: &HashSet<Uuid>) {
        self.db.metrics.published.add(events.len().saturating_sub(unsent.len()) as u64, &[]);
        for event in events.iter().filter(|event| unsent.contains(&event.id)) {
            self.db.metrics.unroutable.add(1, &[]);
            if self
                .warned
                .lock()
                .is_ok_and(|mut warned| warned.len() < 100 && warned.insert(event.route()))
            {
                tracing::warn!(
                    route = event.route(),
                    "no queue took this route; its events stay in the outbox"
                );
            }
        }
    }

    /// Waits for the broker, and keeps the health report true meanwhile.
    async fn watch<T>(&self, step: impl Future<Output = lapin::Result<T>>) -> Result<T, Failure> {
        let (mut step, mut waiting_since) = (pin!(step), Instant::now());
        loop {
            match timeout(POLL, &mut step).await {
                Ok(outcome) => return Ok(outcome?),
                // A blocked connection is sound: the confirms come when the alarm clears.
                Err(_) if self.link.connection.status().blocked() => waiting_since = Instant::now(),
                Err(_) if waiting_since.elapsed() > CONFIRM_TIMEOUT => {
                    return Err("the broker confirms nothing".into());
                }
                Err(_) => {}
            }
            self.check()?;
        }
    }

    fn check(&self) -> Result<(), Failure> {
        if !self.link.channel.status().connected() {
            return Err("the connection was closed".into());
        } else if self.link.connection.status().blocked() {
            self.db
                .health
                .down(PUBLISHER, "blocked by the broker's memory or disk alarm".to_owned());
        } else {
            self.db.health.up(PUBLISHER);
        }
        Ok(())
    }
}
