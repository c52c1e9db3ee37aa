use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

/// Which parts are down, and why. An outage is logged when it starts and when it ends, not between.
#[derive(Clone, Default)]
pub struct Health(Arc<watch::Sender<BTreeMap<&'static str, String>>>);

pub(crate) const DATABASE: &str = "postgres";
pub(crate) const PUBLISHER: &str = "rabbitmq publisher";
pub(crate) const CONSUMER: &str = "rabbitmq consumer";
#[cfg(feature = "cdc")]
pub(crate) const CAPTURE: &str = "change data capture";
pub(crate) const TRANSACTIONS: &str = "transactions";
pub(crate) const STORED_DATA: &str = "stored data";

const STARTING: &str = "starting";

impl Health {
    /// The cause of each part that is down. Empty means ready.
    pub fn problems(&self) -> BTreeMap<&'static str, String> {
        self.0.borrow().clone()
    }

    /// Whether this part is down.
    pub fn is_down(&self, part: &str) -> bool {
        self.0.borrow().contains_key(part)
    }

    /// Whether the relay can reach the broker. While it cannot, what is published waits in the outbox.
    pub fn is_sending(&self) -> bool {
        !self.is_down(PUBLISHER)
    }

    /// Waits until no part is down.
    pub async fn ready(&self) {
        let _ = self.0.subscribe().wait_for(BTreeMap::is_empty).await;
    }

    /// Marks a part as not up yet.
    pub fn starting(&self, part: &'static str) {
        self.0.send_modify(|problems| drop(problems.insert(part, STARTING.to_owned())));
    }

    /// Marks a part as down.
    pub fn down(&self, part: &'static str, cause: String) {
        self.0.send_modify(|problems| {
            if problems.insert(part, cause.clone()).is_none_or(|before| before == STARTING) {
                tracing::warn!(part, cause, "unavailable");
            }
        });
    }

    /// Marks a part as up.
    pub fn up(&self, part: &'static str) {
        if self.is_down(part) {
            self.0.send_modify(|problems| {
                if problems.remove(part).is_some_and(|before| before != STARTING) {
                    tracing::info!(part, "available again");
                }
            });
        }
    }
}
