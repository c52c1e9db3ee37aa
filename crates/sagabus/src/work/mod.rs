//! The one write path. The consumer, the keeper and callers queue jobs; workers commit them.

mod batch;
pub mod job;
mod keeper;
pub mod setback;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use self::job::{Job, Origin};
use self::keeper::Keeper;
use self::worker::Worker;
use crate::broker::consumer;
use crate::health::DATABASE;
use crate::spans::Span;
use crate::{Bus, Context, Service, SubmitError};

const QUEUE: usize = 4096;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);

pub fn start<S: Service>(bus: &Bus, service: S, workers: usize, max_batch: usize) -> Requests<S> {
    let (workers, max_batch) = (workers.max(1), max_batch.max(1));
    let service = Arc::new(service);
    let (jobs, queue) = mpsc::channel(QUEUE);
    let queue = Arc::new(Mutex::new(queue));
    let keeper = Keeper::start(bus, service.clone(), jobs.clone());
    for _ in 0..workers {
        let worker = Worker::new(bus.clone(), service.clone(), keeper.clone());
        bus.0.work.spawn_graceful(worker.run(queue.clone(), max_batch));
    }
    consumer::start(bus, jobs.clone(), workers.saturating_mul(max_batch));
    Requests { bus: bus.clone(), jobs }
}

/// Submits inputs to a running [`Service`], and waits for their replies.
pub struct Requests<S: Service> {
    bus: Bus,
    jobs: mpsc::Sender<Job<S>>,
}

impl<S: Service> Requests<S> {
    /// Decides an input in the next batch, and replies once that has committed. `name` names its span.
    pub async fn submit(
        &self,
        name: &str,
        input: S::Input,
        context: Context,
    ) -> Result<S::Reply, SubmitError> {
        if self.bus.health().is_down(DATABASE) {
            return Err(SubmitError::Unavailable);
        }
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let (caller, reply) = oneshot::channel();
        let job =
            Job::new(input, Span::internal(name, &context), context, None, Origin::Request(caller));
        let Ok(Ok(())) = timeout_at(deadline, self.jobs.send(job)).await else {
            return Err(SubmitError::Unavailable);
        };
        match timeout_at(deadline, reply).await {
            Ok(Ok(reply)) => reply,
            _ => Err(SubmitError::Unknown),
        }
    }
}

impl<S: Service> Clone for Requests<S> {
    fn clone(&self) -> Self {
        Self { bus: self.bus.clone(), jobs: self.jobs.clone() }
    }
}
