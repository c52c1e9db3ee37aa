//! One run of a batch: load, decide, save.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use uuid::Uuid;

use super::job::Job;
use super::limits::Permit;
use super::mounted::Mounted;
use crate::effects::Effects;
use crate::error::Failure;
use crate::rows::column;
use crate::service::Service;
use crate::store::batch::Batch;
use crate::store::journal::{self, EntryKind, Line, Record};
use crate::store::outbox;
use crate::store::tasks::{self, TaskKind};
use crate::store::writes::Writes;

pub struct Decided<'a, S: Service> {
    pub state: S::State,
    pub writes: Writes<'a>,
    /// One for each job.
    pub outcomes: Vec<Outcome<S::Reply>>,
    /// For the calls that may start straight after the commit.
    pub permits: HashMap<Uuid, Permit>,
}

pub enum Outcome<R> {
    Handled(R),
    Duplicate,
    /// A timer that was replaced or cancelled after it was claimed.
    Stale,
}

impl<R> Outcome<R> {
    pub fn why_dropped(&self) -> Option<&'static str> {
        match self {
            Self::Handled(_) => None,
            Self::Duplicate => Some("duplicate"),
            Self::Stale => Some("stale"),
        }
    }
}

impl<S: Service> Mounted<S> {
    /// Leaves the batch ready to commit.
    pub async fn decide<'a>(
        &self,
        batch: &mut Batch<'a>,
        jobs: &'a [Job<S>],
    ) -> Result<Decided<'_, S>, Failure> {
        let key = |job: &Job<S>| Some((job.context.correlation_id, job.input_id()?));
        // An optimistic batch learns of a duplicate when it is written, from the journal's key.
        let mut seen = HashSet::new();
        if !batch.is_optimistic {
            let (owner, inputs) = (self.owner(), Vec::from_iter(jobs.iter().filter_map(key)));
            seen =
                journal::seen(batch.connection()?, owner.service, owner.consumer, &inputs).await?;
        }
        let is_new = column(jobs, |job| key(job).is_none_or(|key| seen.insert(key)));
        let new_jobs = Vec::from_iter(
            jobs.iter().zip(&is_new).filter(|(_, is_new)| **is_new).map(|(job, _)| job),
        );
        batch.contexts = column(&new_jobs, |job| &job.context);
        let mut state = self.service.load(batch, &column(&new_jobs, |job| &job.input)).await?;
        // After the service's own rows, so that every transaction takes its locks in the same order.
        let timers = Vec::from_iter(jobs.iter().filter_map(Job::timer));
        let current = if timers.is_empty() {
            HashSet::new()
        } else {
            tasks::lock_current(batch.transaction().await?, &timers).await?
        };

        let (mut writes, now) = (Writes::new(&self.db.config, self.service.name()), self.db.now());
        let mut outcomes = Vec::with_capacity(jobs.len());
        for (position, (job, is_new)) in jobs.iter().zip(is_new).enumerate() {
            // The history is sorted by time, and must show the inputs of a batch in their order.
            let now = now + TimeDelta::microseconds(position as i64);
            if job
                .timer()
                .is_some_and(|timer| !current.contains(&timer.id) || writes.supersedes(timer))
            {
                outcomes.push(Outcome::Stale);
                continue;
            }
            match job.origin.task() {
                Some(task) if task.is_recurring => batch.statement.advance_schedule(task),
                Some(task) => writes.finish(task),
                None => {}
            }
            let mut record =
                Record::new(job.context.correlation_id, job.input_id().filter(|_| is_new), now);
            let kind = match job.origin.task().map(|task| task.kind) {
                _ if !is_new => EntryKind::Duplicate,
                Some(TaskKind::Timer) => EntryKind::Timer,
                Some(TaskKind::Call) => EntryKind::Call,
                _ => EntryKind::Handled,
            };
            record.lines.extend(
                job.origin.event().map(|event| Line::new(kind, event, job.given_up.as_deref())),
            );
            let mut effects = Effects::under(job.context.clone(), now);
            outcomes.push(match is_new {
                true => {
                    Outcome::Handled(self.service.decide(&mut state, &job.input, &mut effects)?)
                }
                false => Outcome::Duplicate,
            });
            writes.add(record, effects)?;
        }

        self.service.save(batch, &state).await?;
        let permits = self.lease_new_calls(&mut writes);
        writes.add_to(&mut batch.statement, outbox::LEASE);
        Ok(Decided { state, writes, outcomes, permits })
    }

    /// A call that is within its limits is stored as claimed already.
    fn lease_new_calls(&self, writes: &mut Writes) -> HashMap<Uuid, Permit> {
        let calls =
            writes.new_tasks().filter(|task| task.kind == TaskKind::Call && task.due.is_some());
        let lease = |call: &mut tasks::Task| {
            let permit = self.limiters.get(&call.r#type)?.acquire_in_turn()?;
            (call.running, call.due) = (Some(call.id), call.due.map(|due| due + tasks::LEASE));
            Some((call.id, permit))
        };
        calls.filter_map(lease).collect()
    }
}
