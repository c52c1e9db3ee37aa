//! What an operator can see of a bus, and do about it.

use uuid::Uuid;

use crate::bus::Bus;
use crate::error::Error;
use crate::metrics::Backlog;
use crate::redact::redact;
use crate::runtime::housekeeping;
use crate::store::failed::{self, FailureGroup, Selection};
use crate::store::journal::{self, Entry, EntryKind};
use crate::store::sagas::{self, SagaFilter, SagaRecord};
use crate::store::tasks::{self, Task};

impl Bus {
    /// Measures what is waiting, and updates the gauges.
    pub async fn backlog(&self) -> Result<Backlog, Error> {
        Ok(housekeeping::backlog(&self.0.db, &mut *self.pool().acquire().await?).await?)
    }

    /// A page of this service's sagas and other state machines.
    pub async fn sagas(&self, filter: &SagaFilter) -> Result<Vec<SagaRecord>, Error> {
        Ok(sagas::list(self.pool(), self.name(), filter).await?)
    }

    /// What this service remembers of one saga, oldest first.
    pub async fn history(&self, correlation_id: Uuid) -> Result<Vec<Entry>, Error> {
        let mut entries = journal::history(self.pool(), self.name(), correlation_id).await?;
        // A field may have become a secret since it was stored.
        for entry in entries.iter_mut().filter(|entry| entry.kind == EntryKind::Sent) {
            entry.detail = entry.detail.take().map(|data| self.without_secrets(data));
        }
        Ok(entries)
    }

    /// One saga's timers, calls and messages that wait for another try.
    pub async fn tasks(&self, correlation_id: Uuid) -> Result<Vec<Task>, Error> {
        Ok(tasks::of_saga(self.pool(), self.name(), correlation_id).await?)
    }

    /// A page of failed messages in order of id, of one cause or of all. They are the dead letters,
    /// and the timers that have used up their attempts and are still being tried.
    pub async fn failed(
        &self,
        cause: Option<&str>,
        after: Option<Uuid>,
        limit: i64,
    ) -> Result<Vec<Task>, Error> {
        Ok(failed::page(self.pool(), self.name(), cause, after, limit).await?)
    }

    /// The hundred commonest causes of failure.
    pub async fn failure_groups(&self) -> Result<Vec<FailureGroup>, Error> {
        Ok(failed::groups(self.pool(), self.name()).await?)
    }

    /// Gives failed messages a fresh set of attempts, and counts them.
    pub async fn retry(&self, selection: Selection<'_>) -> Result<u64, Error> {
        let count = failed::retry(self.pool(), self.name(), selection).await?;
        self.0.wake_housekeeping.notify_one();
        Ok(count)
    }

    /// Deletes failed messages, and counts them. A timer or a call is still owed to its saga, and
    /// stays; if nothing else was selected, that is [`Error::Owed`].
    pub async fn discard(&self, selection: Selection<'_>) -> Result<u64, Error> {
        match failed::discard(self.pool(), self.name(), selection).await? {
            0 if failed::owed(self.pool(), self.name(), selection).await? > 0 => Err(Error::Owed),
            count => Ok(count),
        }
    }

    /// The name of its service.
    pub fn name(&self) -> &str {
        self.0.db.service()
    }

    pub(crate) fn without_secrets(&self, text: String) -> String {
        redact(&text, &self.0.db.config.secret_fields).unwrap_or(text)
    }
}
