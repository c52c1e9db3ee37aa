//! Tells the catalogue what is available. However hot a product is, that is once a second.

use std::time::Duration;

use contracts::Message;
use sagabus::{Bus, Context};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::store;

const EVERY: Duration = Duration::from_secs(1);
const BATCH: usize = 1000;

pub async fn run(bus: Bus) {
    loop {
        // While the broker is away, changes gather in the rows and not in the outbox.
        let more = bus.health().problems().is_empty()
            && matches!(timeout(3 * EVERY, announce(&bus)).await, Ok(Ok(BATCH)));
        if !more {
            sleep(EVERY).await;
        }
    }
}

async fn announce(bus: &Bus) -> Result<usize, sagabus::Error> {
    let mut tx = bus.pool().begin().await?;
    let levels = store::take_unannounced(&mut tx, BATCH).await?;
    let count = levels.len();
    if count > 0 {
        bus.publish(&mut tx, &Message::StockChanged { levels }, &Context::new(Uuid::now_v7()))
            .await?;
    }
    tx.commit().await?;
    bus.wake();
    Ok(count)
}
