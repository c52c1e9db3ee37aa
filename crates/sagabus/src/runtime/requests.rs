use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, timeout_at};

use super::job::{Job, Origin, Request};
use super::mounted::Mounted;
use crate::context::Context;
use crate::error::SubmitError;
use crate::health::DATABASE;
use crate::service::Service;
use crate::spans::Span;

const MAX_WAITING: usize = 4096;
const TIMEOUT: Duration = Duration::from_secs(8);

/// Submits inputs to a running [`Service`], and waits for their replies.
pub struct Requests<S: Service> {
    mounted: Arc<Mounted<S>>,
    places: Arc<Semaphore>,
}

impl<S: Service> Requests<S> {
    pub(crate) fn new(mounted: Arc<Mounted<S>>) -> Self {
        Self { mounted, places: Arc::new(Semaphore::new(MAX_WAITING)) }
    }

    /// Decides an input in the next batch, and replies once that has committed. `name` names its span.
    pub async fn submit(
        &self,
        name: &str,
        input: S::Input,
        context: Context,
    ) -> Result<S::Reply, SubmitError> {
        let (db, deadline) = (&self.mounted.db, Instant::now() + TIMEOUT);
        if db.is_open() && db.health.is_down(DATABASE) {
            return Err(SubmitError::Unavailable);
        }
        let Ok(Ok(place)) = timeout_at(deadline, self.places.clone().acquire_owned()).await else {
            return Err(SubmitError::Unavailable);
        };
        let (caller, reply) = oneshot::channel();
        let request = Request { caller, deadline: deadline - TIMEOUT / 4, in_doubt: false };
        let job =
            Job::new(input, Span::internal(name, &context), context, Origin::Request(request));
        self.mounted
            .jobs
            .send(Job { _permit: Some(place), ..job })
            .map_err(|_| SubmitError::Unavailable)?;
        match timeout_at(deadline, reply).await {
            Ok(Ok(reply)) => reply,
            _ => Err(SubmitError::Unknown),
        }
    }
}

impl<S: Service> Clone for Requests<S> {
    fn clone(&self) -> Self {
        Self { mounted: self.mounted.clone(), places: self.places.clone() }
    }
}
