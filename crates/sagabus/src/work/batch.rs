//! What happens between BEGIN and COMMIT.

use chrono::Utc;
use sqlx::PgConnection;

use super::job::Job;
use crate::store::writes::Writes;
use crate::store::{inbox, promises};
use crate::{Bus, Effects, Entry, EntryKind, Failure, Service, column};

pub struct Decided<'a, S: Service> {
    pub state: S::State,
    pub writes: Writes<'a>,
    /// One for each job.
    pub verdicts: Vec<Verdict<S::Reply>>,
}

pub enum Verdict<R> {
    Handled(R),
    Duplicate,
    /// Its promise was replaced, cancelled or kept by someone else.
    Stale,
}

pub async fn run<'a, S: Service>(
    bus: &'a Bus,
    service: &S,
    tx: &mut PgConnection,
    jobs: &[Job<S>],
) -> Result<Decided<'a, S>, Failure> {
    let mut unseen = inbox::record(tx, jobs.iter().filter_map(Job::inbox_key).collect()).await?;
    let mut state = service.load(tx, &column(jobs, |job| &job.input)).await?;
    // After the service's own rows, so that every transaction takes its locks in the same order.
    let tickets: Vec<_> =
        jobs.iter().filter_map(Job::claim).map(|claim| &claim.promise.ticket).collect();
    let mut current = promises::finish(tx, &tickets).await?;

    let mut writes = Writes::for_handover(bus);
    let mut verdicts = Vec::with_capacity(jobs.len());
    for job in jobs {
        let mut note = |kind, detail: Option<&str>| {
            writes.entries.extend(
                job.event.as_ref().map(|event| Entry::new(kind, event, detail.map(Into::into))),
            );
        };
        if job.inbox_key().is_some_and(|key| !unseen.remove(&key)) {
            note(EntryKind::Duplicate, None);
            verdicts.push(Verdict::Duplicate);
            continue;
        }
        if let Some(claim) = job.claim().filter(|_| job.is_promise()) {
            if !current.remove(&claim.promise.ticket.generation) {
                note(EntryKind::Kept, Some("its result came too late, and was dropped"));
                verdicts.push(Verdict::Stale);
                continue;
            }
            note(EntryKind::Kept, None);
        }
        let mut effects = Effects::under(job.context.clone(), Utc::now());
        verdicts.push(Verdict::Handled(S::decide(&mut state, &job.input, &mut effects)?));
        writes.add(effects)?;
    }

    service.save(tx, &state).await?;
    writes.save(tx).await?;
    Ok(Decided { state, writes, verdicts })
}
