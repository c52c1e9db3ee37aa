//! What follows a commit.

use std::collections::HashSet;
use std::sync::Arc;

use super::decide::{Decided, Outcome};
use super::job::{Job, Origin};
use super::mounted::Mounted;
use crate::config::Source;
use crate::error::catch;
use crate::service::Service;
use crate::store::statement::{Statement, Written};
use crate::store::tasks::TaskKind;

/// Sends the events, starts the calls, and tells everyone who was waiting.
pub fn conclude<S: Service>(
    mounted: &Arc<Mounted<S>>,
    jobs: Vec<Job<S>>,
    decided: Decided<S>,
    written: Written,
) {
    let (Decided { state, writes, outcomes, mut permits }, db) = (decided, &mounted.db);
    let affected = HashSet::<_>::from_iter(written.ids);
    let calls =
        jobs.iter().filter_map(|job| job.origin.task()).filter(|task| task.kind == TaskKind::Call);
    for replaced in calls.filter(|call| !affected.contains(&call.id) && !writes.supersedes(call)) {
        let (mut statement, mounted) = (Statement::default(), mounted.clone());
        statement.release_successor(replaced);
        // If this is lost, the successor starts when the lease runs out.
        tokio::spawn(async move {
            mounted.db.run(|mut db| async move { statement.execute(&mut db).await }).await;
            mounted.wake_scheduler.notify_one();
        });
    }
    let (outbox, new_tasks) = writes.into_parts();
    if db.config.source == Source::Handover {
        mounted.relay.hand_over(outbox);
    }
    for (task, event) in new_tasks.filter(|(task, _)| task.kind == TaskKind::Call) {
        match permits.remove(&task.id) {
            Some(permit) if affected.contains(&task.id) => {
                mounted.start(task, Some(event), Some(permit))
            }
            _ if task.due.is_none() => db.report_dead_letter(&task),
            _ => mounted.wake_scheduler.notify_one(),
        }
    }
    // The batch is stored, so a panic here can only be reported, which the panic hook does.
    let _ = catch(|| mounted.service.committed(&state));

    db.metrics.batch_size.record(jobs.len() as u64, &[]);
    db.metrics.count(
        "handled",
        outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Handled(_))).count(),
    );
    for (job, outcome) in jobs.into_iter().zip(outcomes) {
        if let Some(why) = outcome.why_dropped() {
            job.span.set("sagabus.dropped", why);
            db.metrics.count(why, 1);
        }
        match (job.origin, outcome) {
            (Origin::Request(request), Outcome::Handled(reply)) => {
                drop(request.caller.send(Ok(reply)))
            }
            (Origin::Delivery(_, ack), _) => ack.done(),
            _ => {}
        }
    }
}
