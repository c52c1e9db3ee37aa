//! Change data capture: new outbox rows, read from Postgres's write-ahead log.
//!
//! The stream is a hint, like the handover that it replaces, and the table stays the record. So the
//! slot is temporary and is acknowledged at once: it holds no log for a process that is idle, dead
//! or without a broker. What it misses, the sweep finds.

mod connection;

use std::time::Duration;

use pgwire_replication::{ReplicationClient, ReplicationEvent};
use tokio::time::{sleep, timeout};

use crate::broker::relay::{self, Outgoing};
use crate::error::describe;
use crate::event::Event;
use crate::health::CAPTURE;
use crate::store::replication;
use crate::{Bus, Failure};

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Long, because a new slot waits for every open transaction on the server.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

pub fn start(bus: &Bus) {
    bus.health().starting(CAPTURE);
    bus.0.transport.spawn(run(bus.clone()));
}

async fn run(bus: Bus) {
    loop {
        if let Err(failure) = capture(&bus).await {
            bus.health().down(CAPTURE, describe(&failure));
        }
        sleep(CHECK_EVERY).await;
    }
}

/// Streams for as long as the slot lasts, unless a replica has it.
async fn capture(bus: &Bus) -> Result<(), Failure> {
    let Some(slot) = bus.query(replication::slot(bus.pool())).await else { return Ok(()) };
    if slot.is_taken {
        bus.health().up(CAPTURE);
        return Ok(());
    }
    let mut client = Client::connect(bus, &slot.name).await?;
    let opening = timeout(OPEN_TIMEOUT, client.open(bus, &slot.name));
    opening.await.map_err(|_| format!("no replication slot within {OPEN_TIMEOUT:?}"))??;
    bus.health().up(CAPTURE);
    tokio::select! {
        ended = client.stream(bus) => ended,
        // A quiet database and a dead connection look the same from here.
        () = slot_lost(bus) => Err("the replication slot is gone".into()),
    }
}

async fn slot_lost(bus: &Bus) {
    while bus.insist(|| replication::slot(bus.pool())).await.is_taken {
        sleep(CHECK_EVERY).await;
    }
}

struct Client(ReplicationClient);

impl Client {
    async fn connect(bus: &Bus, slot: &str) -> Result<Self, Failure> {
        let config = connection::config(&bus.pool().connect_options(), slot)?;
        Ok(Self(ReplicationClient::connect_gated(config).await?))
    }

    async fn open(&mut self, bus: &Bus, slot: &str) -> Result<(), Failure> {
        replication::ensure_publication(bus.pool()).await?;
        let create = format!("CREATE_REPLICATION_SLOT {slot} TEMPORARY LOGICAL pgoutput");
        self.0.simple_query(&format!("{create} (SNAPSHOT 'nothing')")).await?;
        self.0.start().await?;
        Ok(self.0.wait_started().await?)
    }

    async fn stream(&mut self, bus: &Bus) -> Result<(), Failure> {
        while let Some(event) = self.0.recv().await? {
            match event {
                ReplicationEvent::XLogData { data, .. } => {
                    relay::hand_over(bus, inserted_event(&data).map(Outgoing::from));
                }
                ReplicationEvent::Commit { end_lsn: position, .. }
                | ReplicationEvent::KeepAlive { wal_end: position, .. } => {
                    self.0.update_applied_lsn(position);
                }
                _ => {}
            }
        }
        Err("Postgres ended the stream".into())
    }
}

/// A polite stop would wait for a server that may never answer.
impl Drop for Client {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The event in a `pgoutput` message. A row that is not one is left for the sweep to park.
fn inserted_event(message: &[u8]) -> Option<Event> {
    match message {
        // Insert, the table's id, a new row of one column, text, its length.
        [b'I', _, _, _, _, b'N', 0, 1, b't', _, _, _, _, body @ ..] => Event::parse(body).ok(),
        _ => None,
    }
}
