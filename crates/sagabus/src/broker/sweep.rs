//! Finds the outbox rows that were not handed to the relay: those of a caller's own transaction, and
//! what a crash or an outage left.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::relay::Relay;
use crate::error::{Failure, describe};
use crate::store::database::{Database, POLL};
use crate::store::outbox::{self, OutboxRow};
use crate::store::statement::Statement;
use crate::store::tasks::{Owner, Task, TaskKind};

const MAX_ROWS: usize = 1000;
const MAX_BYTES: usize = 1 << 20;
/// About as long as a commit takes.
const FIRST_LOOK: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Sweep {
    /// Rows that callers have written, and that may commit at any moment.
    expected: AtomicUsize,
    woken: Notify,
}

impl Sweep {
    /// Only the caller knows when its transaction ends, and NOTIFY would make all commits wait in
    /// one line. So look for the row soon, and then less and less often.
    pub fn expect_row(&self) {
        self.expected.fetch_add(1, SeqCst);
        self.wake();
    }

    pub fn wake(&self) {
        self.woken.notify_one();
    }

    pub async fn run(
        self: Arc<Self>,
        db: Arc<Database>,
        relay: Arc<Relay>,
        stop: CancellationToken,
    ) {
        let mut last_woken = Instant::now();
        loop {
            let is_last = stop.is_cancelled();
            let (found, is_more) =
                if db.health.is_sending() { sweep(&db, &relay).await } else { (0, false) };
            let backed_off = last_woken.elapsed() / 4;
            let remaining = |expected: usize| {
                Some(if backed_off < POLL { expected.saturating_sub(found) } else { 0 })
            };
            let _ = self.expected.fetch_update(SeqCst, SeqCst, remaining);
            let pause = if self.expected.load(SeqCst) > 0 { backed_off.min(POLL) } else { POLL };
            if is_last {
                return;
            } else if !is_more
                && let Some(Ok(())) =
                    stop.run_until_cancelled(timeout(pause, self.woken.notified())).await
            {
                last_woken = Instant::now();
                sleep(FIRST_LOOK).await;
            }
        }
    }
}

/// Tells how many rows it found, and whether there may be more.
async fn sweep(db: &Database, relay: &Relay) -> (usize, bool) {
    let Some(room) = relay.reserve().await else { return (0, false) };
    let claiming = db.run(|mut connection| async move {
        outbox::claim(&mut connection, db.service(), MAX_ROWS, MAX_BYTES).await
    });
    let claimed = claiming.await.unwrap_or_default();
    let (found, bytes) = (claimed.len(), claimed.iter().map(|(_, body)| body.len()).sum::<usize>());
    let mut rows = Vec::new();
    for (id, body) in claimed {
        match OutboxRow::parse(id, body.as_bytes()) {
            Ok(row) => rows.push(row),
            Err(error) => dead_letter(db, id, body, error.into()).await,
        }
    }
    if !rows.is_empty() {
        room.send(rows);
    }
    (found, found == MAX_ROWS || bytes >= MAX_BYTES)
}

/// Moves a row that cannot be sent out of the way of the others.
async fn dead_letter(db: &Database, id: Uuid, body: String, failure: Failure) {
    let mut task = Task::unreadable(TaskKind::Outgoing, body.into_bytes());
    (task.attempts, task.failed_at) = (1, Some(db.now()));
    (task.cause, task.error) = (Some(failure.to_string()), Some(describe(&failure)));
    db.report_dead_letter(&task);
    let mut statement = Statement::default();
    statement.remove_from_outbox(id);
    statement.put_tasks(Owner { service: db.service(), consumer: "" }, &[&task], &[]);
    db.run(|mut connection| async move { statement.execute(&mut connection).await }).await;
}
