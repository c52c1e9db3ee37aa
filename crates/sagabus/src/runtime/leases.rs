//! The stored tasks that this process is working on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use uuid::Uuid;

use crate::store::tasks::Task;

const RENEW_AFTER: Duration = Duration::from_secs(1);

/// When each lease was last set, by (correlation id, task id).
#[derive(Clone, Default)]
pub struct Leases(Arc<Mutex<HashMap<(Uuid, Uuid), Instant>>>);

/// A task in this process's hands. Its lease is renewed until this is dropped.
pub struct Claim {
    pub task: Task,
    leases: Leases,
}

impl Leases {
    /// None if this process is working on it already.
    pub fn hold(&self, task: Task) -> Option<Claim> {
        let is_new = self.lock().insert((task.correlation_id, task.id), Instant::now()).is_none();
        is_new.then(|| Claim { task, leases: self.clone() })
    }

    pub fn due_for_renewal(&self) -> Vec<(Uuid, Uuid)> {
        let (now, mut leases) = (Instant::now(), self.lock());
        let old = leases.iter_mut().filter(|(_, since)| now - **since > RENEW_AFTER);
        old.map(|(key, since)| {
            *since = now;
            *key
        })
        .collect()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<(Uuid, Uuid), Instant>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.leases.lock().remove(&(self.task.correlation_id, self.task.id));
    }
}
