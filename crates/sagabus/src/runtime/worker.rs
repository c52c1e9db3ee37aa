//! Commits batches of jobs: through outages, past lost races, and around inputs that fail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::committed::conclude;
use super::decide::Decided;
use super::job::{Job, Origin};
use super::mounted::{Mounted, Queue};
use crate::error::{Failure, SubmitError, catch_async, describe};
use crate::health::TRANSACTIONS;
use crate::retry::{ErrorClass, TimedOut};
use crate::service::Service;
use crate::stage::Stage;
use crate::store::batch::Batch;
use crate::store::session::Session;
use crate::store::statement::Written;

// Beyond these, it is taken for the input's own fault.
const MAX_CONFLICTS: usize = 3;
const MAX_TIMEOUTS: usize = 1;
/// With several replicas the cache is often wrong, and is then tried only once in this many batches.
const MAX_LOCKING_BATCHES: u32 = 256;
const SLOW: Duration = Duration::from_millis(100);

pub fn start<S: Service>(mounted: &Arc<Mounted<S>>, work: &Stage, queue: Queue<S>) {
    let (config, queue) = (&mounted.db.config, Arc::new(Mutex::new(queue)));
    let (workers, max_batch) =
        if S::IS_BATCHED { (config.workers, config.max_batch) } else { (config.handlers, 1) };
    for _ in 0..workers.max(1) {
        let worker =
            Worker { mounted: mounted.clone(), session: None, locking_batches: 0, penalty: 0 };
        work.spawn_graceful(worker.run(queue.clone(), max_batch.max(1), work.stop.clone()));
    }
}

struct Worker<S: Service> {
    mounted: Arc<Mounted<S>>,
    session: Option<Session>,
    /// How many batches will read under locks before the cache is trusted again.
    locking_batches: u32,
    /// What `locking_batches` was last set to. It doubles when the cache is wrong, and shrinks slowly.
    penalty: u32,
}

impl<S: Service> Worker<S> {
    async fn run(mut self, queue: Arc<Mutex<Queue<S>>>, max_batch: usize, stop: CancellationToken) {
        loop {
            let (mut jobs, mut queue) = (Vec::new(), queue.lock().await);
            // Take what is waiting, and never wait for more: batches grow with the load.
            if stop.run_until_cancelled(queue.recv_many(&mut jobs, max_batch)).await.is_none() {
                queue.close();
                queue.recv_many(&mut jobs, max_batch).await;
            }
            drop(queue);
            if jobs.is_empty() {
                return;
            }
            self.settle(jobs).await;
        }
    }

    /// Halves a batch that fails, until the input at fault stands alone.
    async fn settle(&mut self, jobs: Vec<Job<S>>) {
        let mut batches = vec![jobs];
        while let Some(mut jobs) = batches.pop() {
            let outcome = self.commit(&mut jobs).await;
            self.mounted.db.health.up(TRANSACTIONS);
            match outcome {
                Ok(()) => {}
                Err(failure) if jobs.len() == 1 => self.mounted.fail(jobs.remove(0), failure).await,
                Err(_) => batches.extend([jobs.split_off(jobs.len() / 2), jobs]),
            }
        }
    }

    /// Runs the batch until it commits, which empties `jobs`, or until an input is at fault.
    async fn commit(&mut self, jobs: &mut Vec<Job<S>>) -> Result<(), Failure> {
        let mounted = self.mounted.clone();
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(5)).with_jitter();
        let mut pauses =
            pauses.with_max_delay(Duration::from_millis(250)).without_max_times().build();
        let (db, mut conflicts, mut timeouts, mut outages) = (&mounted.db, 0, 0, 0);
        while !jobs.is_empty() {
            let Some(mut session) = self.connect().await else {
                refuse_requests(jobs);
                sleep(pauses.next().unwrap_or_default()).await;
                continue;
            };
            let is_optimistic = S::IS_BATCHED && self.locking_batches == 0;
            let (started, mut is_committing) = (Instant::now(), false);
            let running = catch_async(attempt(
                &mounted,
                &mut session,
                jobs,
                is_optimistic,
                &mut is_committing,
            ));
            let outcome = timeout(db.config.patience, running).await;
            let outcome = outcome.unwrap_or_else(|_| Err(TimedOut(db.config.patience).into()));
            observe(
                &mounted,
                jobs,
                started.elapsed(),
                outcome.as_ref().err().filter(|_| !is_optimistic),
            );
            let failure = match outcome {
                Ok((decided, written)) => {
                    if is_optimistic {
                        self.penalty = self.penalty.saturating_sub(1)
                    } else {
                        self.locking_batches = self.locking_batches.saturating_sub(1)
                    }
                    self.session = Some(session);
                    conclude(&mounted, std::mem::take(jobs), decided, written);
                    break;
                }
                Err(failure) => failure,
            };

            // An error from some other database looks the same as one from ours. Only ours ends the session.
            let class = ErrorClass::of(&failure);
            let is_usable =
                class != ErrorClass::Timeout && session.recover(class == ErrorClass::Locked).await;
            if is_usable {
                self.session = Some(session);
            } else if is_committing {
                requests(jobs).for_each(|in_doubt| *in_doubt = true);
            }
            match class {
                ErrorClass::Timeout if timeouts < MAX_TIMEOUTS => {
                    timeouts += 1;
                    db.metrics.count_rerun("delay");
                }
                ErrorClass::Timeout => return Err(failure),
                _ if !is_usable => {
                    outages += 1;
                    db.metrics.count_rerun("outage");
                    // One stale connection is not worth a warning.
                    if outages > 1 {
                        db.health.down(TRANSACTIONS, describe(&failure));
                    }
                    sleep(pauses.next().unwrap_or_default()).await;
                }
                ErrorClass::Locked => {
                    db.metrics.count_rerun("lock_timeout");
                    return Err(failure);
                }
                // Whatever went wrong, it may have come of a row that had changed.
                _ if is_optimistic => {
                    self.penalty = (2 * self.penalty).clamp(1, MAX_LOCKING_BATCHES);
                    self.locking_batches = self.penalty;
                    db.metrics.count_rerun("conflict");
                }
                ErrorClass::Conflict if conflicts < MAX_CONFLICTS => {
                    conflicts += 1;
                    db.metrics.count_rerun("conflict");
                }
                _ => return Err(failure),
            }
        }
        Ok(())
    }

    async fn connect(&mut self) -> Option<Session> {
        let db = &self.mounted.db;
        match self.session.take() {
            Some(session) => Some(session),
            None => {
                db.run(|connection| Session::open(connection, db.config.patience, S::IS_BATCHED))
                    .await
            }
        }
    }
}

async fn attempt<'a, S: Service>(
    mounted: &'a Mounted<S>,
    session: &mut Session,
    jobs: &[Job<S>],
    is_optimistic: bool,
    is_committing: &mut bool,
) -> Result<(Decided<'a, S>, Written), Failure> {
    session.prepare().await?;
    // A timer is checked under its lock, which must come after the locks on the service's rows.
    let is_optimistic = is_optimistic && jobs.iter().all(|job| job.timer().is_none());
    let mut batch = Batch::new(
        &mut session.connection,
        &mut session.caches,
        mounted.db.service(),
        is_optimistic,
    );
    let decided = mounted.decide(&mut batch, jobs).await?;
    *is_committing = true;
    Ok((decided, batch.commit().await?))
}

fn requests<S: Service>(jobs: &mut [Job<S>]) -> impl Iterator<Item = &mut bool> {
    jobs.iter_mut().filter_map(|job| {
        if let Origin::Request(request) = &mut job.origin {
            Some(&mut request.in_doubt)
        } else {
            None
        }
    })
}

/// Turns away the requests that have certainly stored nothing.
fn refuse_requests<S: Service>(jobs: &mut Vec<Job<S>>) {
    for job in jobs
        .extract_if(.., |job| matches!(&job.origin, Origin::Request(request) if !request.in_doubt))
    {
        if let Origin::Request(request) = job.origin {
            let _ = request.caller.send(Err(SubmitError::Unavailable));
        }
    }
}

fn observe<S: Service>(
    mounted: &Mounted<S>,
    jobs: &[Job<S>],
    took: Duration,
    failure: Option<&Failure>,
) {
    mounted.db.metrics.transaction_time.record(took.as_secs_f64(), &[]);
    // Every step of a saga is a transaction, so a span for each would bury the steps.
    let is_notable = failure.is_some() || took > SLOW;
    for job in jobs.iter().filter(|job| is_notable || job.origin.event().is_none()) {
        let span = job.span.transaction(&mounted.db.name, jobs.len(), took);
        failure.inspect(|failure| span.fail(&describe(failure)));
    }
}
