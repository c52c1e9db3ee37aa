//! Commits batches of jobs: through outages, past lost races, and around inputs that fail.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use sqlx::{Connection, PgConnection};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{sleep, timeout};

use super::batch::{self, Decided, Verdict};
use super::job::Job;
use super::keeper::Keeper;
use crate::blame::{Blame, blame};
use crate::broker::relay;
use crate::error::{catch, catch_async, describe};
use crate::health::TRANSACTIONS;
use crate::store::session;
use crate::{Bus, Failure, Service};

// Beyond these, it is taken for the input's own fault.
const MAX_RACES: usize = 3;
const MAX_DELAYS: usize = 1;

const SLOW: Duration = Duration::from_millis(100);

pub struct Worker<S: Service> {
    bus: Bus,
    service: Arc<S>,
    keeper: Arc<Keeper<S>>,
    /// Kept out of the pool, so that one which has gone silent can simply be dropped.
    connection: Option<PgConnection>,
    database: String,
}

impl<S: Service> Worker<S> {
    pub fn new(bus: Bus, service: Arc<S>, keeper: Arc<Keeper<S>>) -> Self {
        let database = bus.pool().connect_options().get_database().unwrap_or("postgres").to_owned();
        Self { bus, service, keeper, connection: None, database }
    }

    pub async fn run(mut self, queue: Arc<Mutex<mpsc::Receiver<Job<S>>>>, max_batch: usize) {
        let stop = self.bus.0.work.stop.clone();
        loop {
            let mut jobs = Vec::new();
            let mut queue = queue.lock().await;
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
            let outcome = self.persevere(&mut jobs).await;
            self.bus.health().up(TRANSACTIONS);
            match outcome {
                Ok(()) => {}
                Err(failure) if jobs.len() == 1 => jobs.remove(0).fail(&self.bus, failure).await,
                Err(_) => batches.extend([jobs.split_off(jobs.len() / 2), jobs]),
            }
        }
    }

    /// Runs the batch until it commits, which empties `jobs`, or until an input is to blame.
    async fn persevere(&mut self, jobs: &mut Vec<Job<S>>) -> Result<(), Failure> {
        let bus = self.bus.clone();
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(5)).with_jitter();
        let mut pauses =
            pauses.with_max_delay(Duration::from_millis(250)).without_max_times().build();
        let (mut races, mut delays, mut outages) = (0, 0, 0);
        while !jobs.is_empty() {
            let Some(connection) = self.connect().await else {
                jobs.extract_if(.., |job| job.can_be_refused()).for_each(Job::refuse);
                sleep(pauses.next().unwrap_or_default()).await;
                continue;
            };
            let started = Instant::now();
            let outcome = self.transact(&bus, connection, jobs).await;
            let error = outcome.as_ref().err().map(|(_, failure)| describe(failure));
            self.observe(jobs, started.elapsed(), error.as_deref());
            let (blame, failure) = match outcome {
                Ok(decided) => {
                    self.conclude(std::mem::take(jobs), decided);
                    break;
                }
                Err(setback) => setback,
            };
            let error = error.unwrap_or_default();
            match blame {
                Blame::Race if races < MAX_RACES => {
                    races += 1;
                    bus.0.metrics.setback("conflict");
                }
                Blame::Delay if delays < MAX_DELAYS => {
                    delays += 1;
                    bus.0.metrics.setback("delay");
                }
                Blame::Outage => {
                    outages += 1;
                    bus.0.metrics.setback(if error.contains("lock timeout") {
                        "lock_timeout"
                    } else {
                        "outage"
                    });
                    // One deadlock or one stale connection is not worth a warning.
                    if outages > 1 {
                        bus.health().down(TRANSACTIONS, error);
                    }
                    sleep(pauses.next().unwrap_or_default()).await;
                }
                Blame::Race | Blame::Delay | Blame::Input => return Err(failure),
            }
        }
        Ok(())
    }

    fn observe(&self, jobs: &[Job<S>], took: Duration, error: Option<&str>) {
        self.bus.0.metrics.transaction_time.record(took.as_secs_f64(), &[]);
        // Every step of a saga is a transaction, so a span for each would bury the steps.
        let is_notable = error.is_some() || took > SLOW;
        for job in jobs.iter().filter(|job| is_notable || job.event.is_none()) {
            let span = job.span.transaction(&self.database, jobs.len(), took);
            error.inspect(|error| span.fail(error));
        }
    }

    async fn connect(&mut self) -> Option<PgConnection> {
        if self.connection.is_some() {
            return self.connection.take();
        }
        let connecting = async {
            let mut connection = self.bus.pool().acquire().await?.detach();
            session::set_timeouts(&mut connection, self.bus.0.config.patience).await?;
            Ok::<_, sqlx::Error>(connection)
        };
        self.bus.query(connecting).await
    }

    /// One try. The connection is kept only if it is known to be sound and outside a transaction.
    async fn transact<'a>(
        &mut self,
        bus: &'a Bus,
        mut connection: PgConnection,
        jobs: &mut [Job<S>],
    ) -> Result<Decided<'a, S>, (Blame, Failure)> {
        let patience = bus.0.config.patience;
        let silent = |_| (Blame::Outage, format!("no answer within {patience:?}").into());
        // A silent connection, or an input that hangs: only the second happens every time.
        let slow = |_| (Blame::Delay, format!("the transaction took over {patience:?}").into());
        let outage = |error: sqlx::Error| (Blame::Outage, error.into());
        let blamed = |failure: Failure| (blame(&failure), failure);

        let mut tx =
            timeout(patience, connection.begin()).await.map_err(silent)?.map_err(outage)?;
        let running = catch_async(batch::run(bus, &*self.service, &mut tx, jobs));
        let outcome = match timeout(patience, running).await.map_err(slow)?.map_err(blamed) {
            Ok(decided) => {
                jobs.iter_mut().for_each(|job| job.in_doubt = true);
                let committed = timeout(patience, tx.commit()).await.map_err(silent)?;
                committed.map_err(|error| blamed(error.into()))?;
                Ok(decided)
            }
            // Postgres may have ended the session, and a failed ROLLBACK would look like an outage.
            Err(setback @ (Blame::Delay, _)) => return Err(setback),
            Err(setback) => {
                timeout(patience, tx.rollback()).await.map_err(silent)?.map_err(outage)?;
                Err(setback)
            }
        };
        self.connection = Some(connection);
        outcome
    }

    fn conclude(&self, jobs: Vec<Job<S>>, decided: Decided<S>) {
        let (outgoing, promises) = decided.writes.into_handover();
        relay::hand_over(&self.bus, outgoing);
        promises.for_each(|promise| self.keeper.take(promise));
        // The batch is stored, so a panic here can only be reported, which the panic hook does.
        let _ = catch(|| self.service.committed(&decided.state));

        let metrics = &self.bus.0.metrics;
        metrics.batch_size.record(jobs.len() as u64, &[]);
        metrics.count(
            "handled",
            decided
                .verdicts
                .iter()
                .filter(|verdict| matches!(verdict, Verdict::Handled(_)))
                .count(),
        );
        for (job, verdict) in jobs.into_iter().zip(decided.verdicts) {
            let dropped = |why| {
                job.span.set("sagabus.dropped", why);
                metrics.count(why, 1);
                None
            };
            let reply = match verdict {
                Verdict::Handled(reply) => Some(reply),
                Verdict::Duplicate => dropped("duplicate"),
                Verdict::Stale => dropped("stale"),
            };
            job.succeed(&self.bus, reply);
        }
    }
}
