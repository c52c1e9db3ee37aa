//! What a bus does from time to time, whatever runs on it.

use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::dispatch::Dispatcher;
use crate::health::STORED_DATA;
use crate::metrics::Backlog;
use crate::store::database::{Connection, Database};
use crate::store::{failed, journal, outbox};

const EVERY: Duration = Duration::from_secs(2);
const WHILE_THERE_IS_MORE: Duration = Duration::from_millis(20);

pub async fn run(db: Arc<Database>, dispatcher: Arc<Dispatcher>, woken: Arc<Notify>) {
    db.open().await;
    let (db, dispatcher) = (&*db, &*dispatcher);
    loop {
        db.run(|connection| db.read_clock(connection)).await;
        let tidying = db.run(|mut connection| async move {
            backlog(db, &mut connection).await?;
            let more_to_redeliver = !dispatcher.message_types().is_empty()
                && dispatcher.redeliver(&mut connection).await?;
            Ok(journal::expire(&mut connection, db.service(), db.config.retention).await?
                || more_to_redeliver)
        });
        let pause = if tidying.await == Some(true) { WHILE_THERE_IS_MORE } else { EVERY };
        let _ = timeout(pause, woken.notified()).await;
    }
}

/// Measures what is waiting, and updates the gauges.
pub async fn backlog(db: &Database, connection: &mut PgConnection) -> sqlx::Result<Backlog> {
    let (age, failed) = (
        outbox::age(connection, db.service()).await?,
        failed::count(connection, db.service()).await?,
    );
    Ok(db.metrics.record_backlog(age, failed, db.config.broker_with_queue().is_some()))
}

/// Keeps the bus unready for as long as it cannot read what it has stored, so that a bad deploy
/// shows when it starts, and not when a saga next wakes.
pub async fn check_stored(db: Arc<Database>, dispatcher: Arc<Dispatcher>) {
    let dispatcher = &*dispatcher;
    let first_problem = |mut connection: Connection| async move {
        for consumer in dispatcher.consumers() {
            if let Some(problem) = consumer.check_stored(&mut connection).await? {
                return Ok(Some(problem));
            }
        }
        Ok(None)
    };
    while let Some(problem) = db.retry(first_problem).await {
        db.health.down(STORED_DATA, problem);
        sleep(EVERY).await;
    }
    db.health.up(STORED_DATA);
}
