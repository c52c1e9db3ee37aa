//! Carries outbox rows to the broker, and deletes each once the broker has confirmed it.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use lapin::options::ConfirmSelectOptions;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::link::{Dialer, Link};
use super::publisher;
use crate::bus::POLL;
use crate::event::Event;
use crate::health::PUBLISHER;
use crate::spans::Span;
use crate::store::outbox;
use crate::work::setback;
use crate::{Bus, Failure, Topology, column};

/// Rows that do not fit stay in the table for the sweep.
pub const BUFFER: usize = 8192;
const BATCH: usize = 1000;
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(10);
/// Confirmed rows gather for this long, to be deleted together.
const DELETE_EVERY: Duration = Duration::from_millis(100);

pub struct Outgoing {
    pub event: Event,
    /// Open until the broker confirms.
    pub _span: Span,
}

impl From<Event> for Outgoing {
    fn from(event: Event) -> Self {
        Self { event, _span: Span::default() }
    }
}

pub fn start(bus: &Bus, rows: mpsc::Receiver<Outgoing>) {
    let Some(broker) = &bus.0.config.broker else { return };
    let (confirmed, to_delete) = mpsc::channel(BUFFER);
    let relay = Relay { bus: bus.clone(), rows, confirmed, unheard: HashSet::new() };
    bus.0.transport.spawn_graceful(relay.run(Dialer::new(bus, broker, PUBLISHER)));
    bus.0.transport.spawn_graceful(delete(bus.clone(), to_delete));
    bus.0.sweep.spawn_graceful(sweep(bus.clone()));
    #[cfg(feature = "cdc")]
    if bus.0.config.source == crate::Source::Cdc {
        crate::cdc::start(bus);
    }
}

/// Offers rows that have just been committed. A hint only: the sweep finds what is dropped here.
pub fn hand_over(bus: &Bus, rows: impl IntoIterator<Item = Outgoing>) {
    if bus.is_sending() {
        rows.into_iter().for_each(|row| drop(bus.0.outgoing.try_send(row)));
    }
}

struct Relay {
    bus: Bus,
    rows: mpsc::Receiver<Outgoing>,
    confirmed: mpsc::Sender<Vec<Uuid>>,
    /// Routes that have been warned about.
    unheard: HashSet<String>,
}

impl Relay {
    async fn run(mut self, mut dialer: Dialer) {
        let stop = self.bus.0.transport.stop.clone();
        while let Some(link) = stop.run_until_cancelled(dialer.connect()).await {
            match self.relay(&link, &dialer.broker.topology).await {
                Ok(()) => return,
                Err(failure) => dialer.lost(failure).await,
            }
        }
    }

    async fn relay(&mut self, link: &Link, topology: &Topology) -> Result<(), Failure> {
        link.channel.confirm_select(ConfirmSelectOptions::default()).await?;
        loop {
            self.check(link)?;
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                _ = self.rows.recv_many(&mut batch, BATCH) => self.send(link, topology, &batch).await?,
                () = self.bus.0.transport.stop.cancelled() => return Ok(()),
                () = sleep(POLL) => {}
            }
        }
    }

    async fn send(
        &mut self,
        link: &Link,
        topology: &Topology,
        batch: &[Outgoing],
    ) -> Result<(), Failure> {
        let events = column(batch, |row| &row.event);
        let mut publishing = pin!(publisher::publish(&link.channel, topology, &events));
        let mut waiting_since = Instant::now();
        let safe = loop {
            match timeout(POLL, &mut publishing).await {
                Ok(safe) => break safe?,
                // A blocked connection is sound: the confirms come when the alarm clears.
                Err(_) if link.connection.status().blocked() => waiting_since = Instant::now(),
                Err(_) if waiting_since.elapsed() > CONFIRM_TIMEOUT => {
                    return Err("the broker confirms nothing".into());
                }
                Err(_) => {}
            }
            self.check(link)?;
        };
        let ids = column(&safe, |event| event.id);
        if ids.len() < events.len() {
            self.report_unheard(&events, &ids);
        }
        self.bus.0.metrics.published.add(ids.len() as u64, &[]);
        // A row that is not deleted is sent again, and the inbox drops the copy.
        let _ = self.confirmed.try_send(ids);
        Ok(())
    }

    fn check(&self, link: &Link) -> Result<(), Failure> {
        if !link.channel.status().connected() {
            return Err("the connection was closed".into());
        } else if link.connection.status().blocked() {
            self.bus
                .health()
                .down(PUBLISHER, "blocked by the broker's memory or disk alarm".to_owned());
        } else {
            self.bus.health().up(PUBLISHER);
        }
        Ok(())
    }

    fn report_unheard(&mut self, events: &[&Event], safe: &[Uuid]) {
        let safe: HashSet<_> = safe.iter().collect();
        for event in events.iter().filter(|event| !safe.contains(&event.id)) {
            self.bus.0.metrics.unroutable.add(1, &[]);
            if self.unheard.len() < 100 && self.unheard.insert(event.route()) {
                tracing::warn!(
                    route = event.route(),
                    "no queue took this route; its events stay in the outbox"
                );
            }
        }
    }
}

/// Finds what a crash, an outage or a caller's own transaction left in the table.
async fn sweep(bus: Bus) {
    let stop = &bus.0.sweep.stop;
    loop {
        let is_last = stop.is_cancelled();
        let claimed = match bus.is_sending() {
            true => bus.query(outbox::claim(bus.pool(), BATCH)).await.unwrap_or_default(),
            false => Vec::new(),
        };
        let more = claimed.len() == BATCH;
        for (id, body) in claimed {
            match Event::parse(body.as_bytes()) {
                Ok(event) => drop(bus.0.outgoing.send(event.into()).await),
                Err(error) => setback::park_outgoing(&bus, id, body, error.into()).await,
            }
        }
        if is_last {
            return;
        } else if !more {
            stop.run_until_cancelled(timeout(POLL, bus.0.sweep_now.notified())).await;
        }
    }
}

async fn delete(bus: Bus, mut confirmed: mpsc::Receiver<Vec<Uuid>>) {
    let mut batches = Vec::new();
    while confirmed.recv_many(&mut batches, BUFFER).await > 0 {
        for ids in std::mem::take(&mut batches).concat().chunks(BUFFER) {
            bus.query(outbox::remove(bus.pool(), ids)).await;
        }
        sleep(DELETE_EVERY).await;
    }
}
