//! The lower layer: what a caller can do inside a transaction of its own.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::store::inbox;
use crate::store::writes::Writes;
use crate::{Bus, Change, Context, Error};

impl Bus {
    /// Adds a message to the outbox. It is sent if, and only if, the transaction commits.
    pub async fn publish(
        &self,
        tx: &mut PgConnection,
        message: &impl Serialize,
        context: &Context,
    ) -> Result<(), Error> {
        let mut writes = Writes::for_the_sweep(self);
        writes.publish(message, context)?;
        writes.save(tx).await
    }

    /// Makes a promise that this bus's service or handler gets at or after `due`, at least once.
    /// It replaces any other with the same key and correlation id.
    pub async fn schedule(
        &self,
        tx: &mut PgConnection,
        key: &str,
        due: DateTime<Utc>,
        promise: &impl Serialize,
        context: &Context,
    ) -> Result<(), Error> {
        self.change_promise(tx, key, Change::Schedule(promise, due), context).await
    }

    /// Withdraws a promise, if it has not been kept yet.
    pub async fn cancel(
        &self,
        tx: &mut PgConnection,
        key: &str,
        context: &Context,
    ) -> Result<(), Error> {
        self.change_promise(tx, key, Change::<()>::Cancel, context).await
    }

    /// Records an id in the inbox, and tells whether it is new. For inputs that do not come
    /// through the bus, such as webhooks. A second transaction with the same id waits for the first.
    pub async fn deduplicate(&self, tx: &mut PgConnection, id: Uuid) -> Result<bool, Error> {
        Ok(!inbox::record(tx, vec![(id, id)]).await?.is_empty())
    }

    /// Call this after a commit to send what it published at once, and not within 250 ms.
    pub fn wake(&self) {
        self.0.sweep_now.notify_one();
    }

    async fn change_promise(
        &self,
        tx: &mut PgConnection,
        key: &str,
        change: Change<impl Serialize>,
        context: &Context,
    ) -> Result<(), Error> {
        let mut writes = Writes::for_the_sweep(self);
        writes.change_promise(key, change, context)?;
        writes.save(tx).await
    }
}
