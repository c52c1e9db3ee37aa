//! Change data capture: new outbox rows, read from Postgres's write-ahead log.
//!
//! The stream is a hint, like the handover that it replaces, and the table stays the record. So the
//! slot is temporary and is acknowledged at once: it holds no log for a process that is idle, dead
//! or without a broker. What it misses, the sweep finds.

mod connection;

use std::sync::Arc;
use std::time::Duration;

use pgwire_replication::{ReplicationClient, ReplicationEvent};
use tokio::time::{sleep, timeout};

use super::relay::Relay;
use crate::error::{Failure, describe};
use crate::health::CAPTURE;
use crate::store::database::{Connection, Database};
use crate::store::outbox::OutboxRow;
use crate::store::replication::{self, Slot};

const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Long, because a new slot waits for every open transaction on the server.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn run(db: Arc<Database>, relay: Arc<Relay>) {
    loop {
        if let Err(failure) = capture(&db, &relay).await {
            db.health.down(CAPTURE, describe(&failure));
        }
        sleep(CHECK_EVERY).await;
    }
}

/// Streams for as long as the slot lasts, unless a replica has it.
async fn capture(db: &Database, relay: &Relay) -> Result<(), Failure> {
    let slot = slot(db).await;
    if slot.is_taken {
        db.health.up(CAPTURE);
        return Ok(());
    }
    let config = connection::config(&db.pool.connect_options(), &slot.name)?;
    let mut client = Client(ReplicationClient::connect_gated(config).await?);
    let opening = timeout(OPEN_TIMEOUT, client.open(db, &slot.name));
    opening.await.map_err(|_| format!("no replication slot within {OPEN_TIMEOUT:?}"))??;
    db.health.up(CAPTURE);
    tokio::select! {
        ended = client.stream(db.service(), relay) => ended,
        // A quiet database and a dead connection look the same from here.
        () = slot_lost(db) => Err("the replication slot is gone".into()),
    }
}

async fn slot(db: &Database) -> Slot {
    db.retry(|mut connection: Connection| async move {
        replication::slot(&mut connection, db.service()).await
    })
    .await
}

async fn slot_lost(db: &Database) {
    while slot(db).await.is_taken {
        sleep(CHECK_EVERY).await;
    }
}

struct Client(ReplicationClient);

impl Client {
    async fn open(&mut self, db: &Database, slot: &str) -> Result<(), Failure> {
        replication::ensure_publication(&mut *db.pool.acquire().await?).await?;
        let create = format!("CREATE_REPLICATION_SLOT {slot} TEMPORARY LOGICAL pgoutput");
        self.0.simple_query(&format!("{create} (SNAPSHOT 'nothing')")).await?;
        self.0.start().await?;
        Ok(self.0.wait_started().await?)
    }

    async fn stream(&mut self, service: &str, relay: &Relay) -> Result<(), Failure> {
        while let Some(event) = self.0.recv().await? {
            match event {
                ReplicationEvent::XLogData { data, .. } => {
                    inserted_row(&data, service).into_iter().for_each(|row| relay.hand_over(row));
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

/// This service's row in a `pgoutput` message. One that cannot be read is left for the sweep.
fn inserted_row(message: &[u8], service: &str) -> Option<OutboxRow> {
    // Insert, the table's id, a new row of three columns.
    let [b'I', _, _, _, _, b'N', 0, 3, columns @ ..] = message else { return None };
    let mut columns = columns;
    let mut next_text = || {
        let (length, rest) = columns.strip_prefix(b"t")?.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        columns = rest;
        Some(text)
    };
    let (id, body, owner) = (next_text()?, next_text()?, next_text()?);
    let id = uuid::Uuid::try_parse_ascii(id).ok().filter(|_| owner == service.as_bytes())?;
    OutboxRow::parse(id, body).ok()
}
