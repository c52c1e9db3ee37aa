//! What becomes of an input that failed: another try later, word to its service, or a dead letter.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::job::{Job, Origin};
use super::mounted::Mounted;
use crate::context::Context;
use crate::error::{Failure, SubmitError, catch, describe, printable};
use crate::event::Event;
use crate::retry::{ErrorClass, Verdict};
use crate::service::{Failed, Service};
use crate::spans::Span;
use crate::store::database::{Connection, Database};
use crate::store::journal::{EntryKind, Line, Record};
use crate::store::statement::Statement;
use crate::store::tasks::{Owner, Task, TaskKind};

const LOCKED_REQUEST_DELAY: Duration = Duration::from_millis(50);

impl<S: Service> Mounted<S> {
    pub async fn fail(self: &Arc<Self>, job: Job<S>, failure: Failure) {
        let class = ErrorClass::of(&failure);
        match job.origin {
            // A request cannot be stored, so it waits for the lock in memory.
            Origin::Request(ref request)
                if class == ErrorClass::Locked && Instant::now() < request.deadline =>
            {
                let retries = self.retries.clone();
                tokio::spawn(async move {
                    sleep(LOCKED_REQUEST_DELAY).await;
                    let _ = retries.send(job);
                });
            }
            Origin::Request(request) => {
                job.span.fail(&describe(&failure));
                let _ = request.caller.send(Err(match class {
                    _ if request.in_doubt => SubmitError::Unknown,
                    ErrorClass::Outage | ErrorClass::Locked => SubmitError::Unavailable,
                    _ => SubmitError::Failed(failure),
                }));
            }
            origin => {
                self.retry(origin, job.span, job.given_up.is_none().then_some(job.context), failure)
                    .await
            }
        }
    }

    /// With a `context`, the service is asked for an input to stand in for one that is given up.
    pub async fn retry(
        &self,
        origin: Origin<S>,
        span: Span,
        context: Option<Context>,
        failure: Failure,
    ) {
        span.fail(&describe(&failure));
        let Some(event) = origin.event().cloned() else { return };
        let task =
            origin.task().cloned().unwrap_or_else(|| Task::of_message(TaskKind::Retry, &event));
        let (kind, failed) =
            (task.kind, FailedAttempt::new(&self.db, task, Some(&event), &failure));
        if let Some(context) = context.filter(|_| failed.verdict.is_final)
            && let Some(input) = self.stand_in(kind, &event, failed.cause())
        {
            let given_up = Some(failed.cause().to_owned());
            return self.enqueue(Job { given_up, ..Job::new(input, span, context, origin) });
        }
        failed.store(&self.db, self.owner(), origin.task().is_none()).await;
        if let Origin::Delivery(_, ack) = origin {
            ack.done();
        }
    }

    fn stand_in(&self, kind: TaskKind, event: &Event, cause: &str) -> Option<S::Input> {
        let failed = match kind {
            TaskKind::Call => Failed::Call(event.payload().ok()?),
            TaskKind::Retry => Failed::Message(event.payload().ok()?),
            _ => return None,
        };
        catch(|| self.service.on_failure(failed, cause)).ok()?
    }
}

pub struct FailedAttempt {
    task: Task,
    verdict: Verdict,
    record: Option<Record>,
    is_newly_listed: bool,
}

impl FailedAttempt {
    pub fn new(db: &Database, before: Task, event: Option<&Event>, failure: &Failure) -> Self {
        let (now, cause) = (db.now(), printable(&failure.to_string()));
        let age = event.and_then(|event| (now - event.time?).to_std().ok()).unwrap_or_default();
        let mut verdict =
            db.config.retry_of(&before.r#type).judge(failure, before.attempts.unsigned_abs(), age);
        verdict.is_final |= before.kind == TaskKind::Incoming;
        // A timer is owed to its saga. It is listed as failing, and goes on being tried.
        let due =
            (!verdict.is_final || before.kind == TaskKind::Timer).then(|| now + verdict.delay);
        let is_listed = verdict.is_final || before.failed_at.is_some();

        // An outage or a broken timer is one line of the history, not one for each try.
        let is_repeat = before.cause.as_ref() == Some(&cause)
            && (verdict.is_outage || before.failed_at.is_some());
        let kind = if due.is_some() { EntryKind::Retry } else { EntryKind::DeadLettered };
        // Only the cause: its sources may quote the message, and more people read a history.
        let record = event.filter(|_| !is_repeat).map(|event| Record {
            lines: vec![Line::new(kind, event, Some(&cause))],
            ..Record::new(event.context.correlation_id, None, now)
        });
        let is_newly_listed = is_listed && before.failed_at.is_none();
        let (attempts, failed_at) =
            (verdict.attempts.min(i32::MAX as u32) as i32, is_listed.then_some(now));
        let task = Task {
            due,
            attempts,
            failed_at,
            running: None,
            cause: Some(cause),
            error: Some(describe(failure)),
            ..before
        };
        Self { task, verdict, record, is_newly_listed }
    }

    fn cause(&self) -> &str {
        self.task.cause.as_deref().unwrap_or_default()
    }

    pub fn report(&self, db: &Database) {
        match self.is_newly_listed {
            true => db.report_dead_letter(&self.task),
            false => {
                db.metrics.count(if self.verdict.is_outage { "postponed" } else { "retried" }, 1)
            }
        }
    }

    pub fn statement(&self, owner: Owner, is_new: bool) -> Statement {
        let mut statement = Statement::default();
        if is_new {
            statement.put_tasks(owner, &[&self.task], &[])
        } else {
            statement.reschedule(&self.task)
        }
        // Each try needs an id of its own, since the last one may have been stored after all.
        let record =
            self.record.clone().map(|record| Record { id: uuid::Uuid::now_v7(), ..record });
        statement.append_to_journal(owner.service, owner.consumer, record.as_slice());
        statement
    }

    /// Waits for as long as it takes, so that a delivery can then be acked.
    pub async fn store(&self, db: &Database, owner: Owner<'_>, is_new: bool) {
        self.report(db);
        db.retry(|mut connection: Connection| async move {
            self.statement(owner, is_new).execute(&mut connection).await
        })
        .await;
    }
}
