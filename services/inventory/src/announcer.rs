//! Tells the catalogue what is available. However hot a product is, that is once a second.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use contracts::{Message, Sku, StockLevel};
use sagabus::{Bus, Context, Error};
use tokio::time::{sleep, timeout};

use crate::store;

const EVERY: Duration = Duration::from_secs(1);
const BATCH: usize = 1000;

/// The products that have changed since they were last announced.
#[derive(Default)]
pub struct Announcer(Mutex<BTreeSet<Sku>>);

impl Announcer {
    pub fn note(&self, skus: impl IntoIterator<Item = Sku>) {
        self.lock().extend(skus);
    }

    pub async fn run(self: Arc<Self>, bus: Bus) {
        // What the last process had noted is gone with it.
        bus.health().ready().await;
        while announce_all(&bus).await.is_err() {
            sleep(EVERY).await;
        }
        loop {
            sleep(EVERY).await;
            // While the broker is away, changes gather here and not in the outbox.
            let changed = if bus.health().is_sending() {
                std::mem::take(&mut *self.lock())
            } else {
                continue;
            };
            for skus in Vec::from_iter(changed).chunks(BATCH) {
                let announcing =
                    async { announce(&bus, store::levels_of(bus.pool(), skus).await?).await };
                if !matches!(timeout(3 * EVERY, announcing).await, Ok(Ok(()))) {
                    self.note(skus.iter().cloned());
                }
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<Sku>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Counts the products.
pub async fn announce_all(bus: &Bus) -> Result<u64, Error> {
    let (mut after, mut count) = (String::new(), 0);
    loop {
        let levels = store::levels_after(bus.pool(), &after, BATCH).await?;
        let Some(last) = levels.last() else { return Ok(count) };
        (after, count) = (last.sku.to_string(), count + levels.len() as u64);
        announce(bus, levels).await?;
    }
}

async fn announce(bus: &Bus, levels: Vec<StockLevel>) -> Result<(), Error> {
    bus.publish(
        &mut *bus.pool().acquire().await?,
        &Message::StockChanged { levels },
        &Context::default(),
    )
    .await
}
