//! The effects of one transaction, gathered so that each table is written once.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::journal::{EntryKind, Line, Record};
use super::outbox::OutboxRow;
use super::statement::Statement;
use super::tasks::{Owner, Task, TaskKey, TaskKind};
use crate::config::Config;
use crate::context::Context;
use crate::effects::{Change, Effects};
use crate::error::{Error, printable};
use crate::event::Event;
use crate::message::RawMessage;
use crate::redact::redact;
use crate::spans::Span;

pub struct Writes<'a> {
    config: &'a Config,
    consumer: &'a str,
    pub outbox: OutboxRow,
    pub journal: Vec<Record>,
    /// What becomes of each (correlation id, key).
    slots: BTreeMap<(Uuid, String), Slot>,
    finished: Vec<Uuid>,
}

enum Slot {
    Put(Box<(Task, Event)>),
    Cancel,
    /// Delete the task if it is one of these.
    Finish(Vec<Uuid>),
}

impl<'a> Writes<'a> {
    pub fn new(config: &'a Config, consumer: &'a str) -> Self {
        let (journal, slots, finished) = Default::default();
        Self { config, consumer, outbox: OutboxRow::new(Uuid::now_v7()), journal, slots, finished }
    }

    /// Adds the effects of one decision, whose own entry may be in `record` already.
    pub fn add(
        &mut self,
        mut record: Record,
        effects: Effects<impl Serialize, impl Serialize>,
    ) -> Result<(), Error> {
        let Effects { now, context, changes, messages } = effects;
        for message in messages {
            let (message, exchange) =
                (message?, self.config.broker.as_ref().map(|it| it.topology.exchange()));
            let span = Span::send(&message.r#type, exchange.unwrap_or_default(), &context);
            let event =
                self.seal(&message, Context { trace: span.trace(), ..context.clone() }, now)?;
            record.correlation_id = event.context.correlation_id;
            record
                .lines
                .push(Line::sent(&event, message.data.map(|data| self.without_secrets(data))));
            self.outbox.spans.push(span.of_message(event.id));
            self.outbox.events.push(event);
        }
        for (key, change) in changes {
            record.lines.extend(self.change(key, change.into_raw()?, &context, now)?);
        }
        self.journal.extend(Some(record).filter(|record| !record.lines.is_empty()));
        Ok(())
    }

    /// Returns what the history should say of it.
    pub fn change(
        &mut self,
        key: &str,
        change: Change<RawMessage, RawMessage>,
        context: &Context,
        now: DateTime<Utc>,
    ) -> Result<Option<Line>, Error> {
        if context.correlation_id.is_nil() {
            return Err(Error::NoCorrelationId);
        }
        let slot = (context.correlation_id, key.to_owned());
        let (kind, payload, due, cause) = match change {
            Change::Schedule(timer, due) => (TaskKind::Timer, timer, Some(due), None),
            Change::Call(call) => (TaskKind::Call, call, Some(now), None),
            Change::DeadLetter(call, cause) => {
                (TaskKind::Call, call, None, Some(printable(&cause)))
            }
            Change::Cancel => {
                self.slots.insert(slot, Slot::Cancel);
                return Ok(None);
            }
        };
        let event = self.seal(&payload, context.clone(), now)?;
        let line =
            cause.as_deref().map(|cause| Line::new(EntryKind::DeadLettered, &event, Some(cause)));
        let (attempts, failed_at) = (cause.is_some().into(), cause.is_some().then_some(now));
        let task = Task {
            attempts,
            failed_at,
            error: cause.clone(),
            cause,
            ..Task::new(kind, key, &event, due)
        };
        self.slots.insert(slot, Slot::Put(Box::new((task, event))));
        Ok(line)
    }

    /// Deletes a task whose work is done, unless another has taken its key.
    pub fn finish(&mut self, task: &Task) {
        self.finished.push(task.id);
        let slot = self
            .slots
            .entry((task.correlation_id, task.key.clone()))
            .or_insert(Slot::Finish(Vec::new()));
        if let Slot::Finish(ids) = slot {
            ids.push(task.id);
        }
    }

    /// Whether a decision of this batch has replaced or cancelled the task.
    pub fn supersedes(&self, task: &Task) -> bool {
        matches!(
            self.slots.get(&(task.correlation_id, task.key.clone())),
            Some(Slot::Put(..) | Slot::Cancel)
        )
    }

    pub fn new_tasks(&mut self) -> impl Iterator<Item = &mut Task> {
        self.slots
            .values_mut()
            .filter_map(|slot| if let Slot::Put(put) = slot { Some(&mut put.0) } else { None })
    }

    /// `lease` keeps the sweep away from events that the relay will get by a quicker way.
    pub fn add_to(&self, statement: &mut Statement, lease: Duration) {
        let owner = Owner { service: &self.config.name, consumer: self.consumer };
        let (put, deleted) = self.task_writes();
        statement.put_tasks(owner, &put, &self.finished);
        statement.delete_tasks(owner, &deleted);
        statement.append_to_journal(owner.service, owner.consumer, &self.journal);
        statement.append_to_outbox(owner.service, &self.outbox, lease);
    }

    pub fn into_parts(self) -> (OutboxRow, impl Iterator<Item = (Task, Event)> + use<>) {
        let put = |slot| if let Slot::Put(put) = slot { Some(*put) } else { None };
        (self.outbox, self.slots.into_values().filter_map(put))
    }

    fn task_writes(&self) -> (Vec<&Task>, Vec<TaskKey<'_>>) {
        let (mut put, mut deleted) = (Vec::new(), Vec::new());
        for ((saga, key), slot) in &self.slots {
            match slot {
                Slot::Put(new) => put.push(&new.0),
                Slot::Cancel => deleted.push((*saga, key.as_str(), None)),
                Slot::Finish(ids) => {
                    deleted.extend(ids.iter().map(|id| (*saga, key.as_str(), Some(*id))))
                }
            }
        }
        (put, deleted)
    }

    fn seal(
        &self,
        message: &RawMessage,
        context: Context,
        now: DateTime<Utc>,
    ) -> Result<Event, Error> {
        Event::seal(message, &self.config.name, context, now)
    }

    fn without_secrets(&self, data: Box<RawValue>) -> Box<RawValue> {
        let hidden = redact(data.get(), &self.config.secret_fields);
        hidden.map_or(data, |json| RawValue::from_string(json).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const KEYS: [&str; 2] = ["a", "b"];
    const SAGA: Uuid = Uuid::max();

    #[derive(Clone, Debug)]
    enum Operation {
        Change(usize, Change<u8, u8>),
        /// A task from before the batch ends: the one that is stored, or one that it replaced.
        Finish(usize, bool),
    }

    fn operation() -> impl Strategy<Value = Operation> {
        let change = prop_oneof![
            any::<u8>().prop_map(|n| Change::Schedule(n, DateTime::UNIX_EPOCH)),
            any::<u8>().prop_map(Change::Call),
            any::<u8>().prop_map(|n| Change::DeadLetter(n, "refused".into())),
            Just(Change::Cancel),
        ];
        prop_oneof![
            (0..KEYS.len(), change).prop_map(|(key, change)| Operation::Change(key, change)),
            (0..KEYS.len(), any::<bool>())
                .prop_map(|(key, is_current)| Operation::Finish(key, is_current)),
        ]
    }

    fn stored(key: usize) -> Task {
        let task = Task::unreadable(TaskKind::Call, Vec::new());
        Task {
            id: Uuid::from_u128(key as u128),
            correlation_id: SAGA,
            key: KEYS[key].into(),
            ..task
        }
    }

    /// What the table holds after these batches.
    fn table_after<'a>(batches: impl Iterator<Item = &'a [Operation]>) -> Vec<String> {
        let (config, context) = (Config::new("test"), Context::new(SAGA));
        let mut table: BTreeMap<_, _> =
            (0..KEYS.len()).map(|key| (KEYS[key].to_owned(), stored(key))).collect();
        for batch in batches {
            let mut writes = Writes::new(&config, "");
            for operation in batch {
                match operation.clone() {
                    Operation::Finish(key, true) => writes.finish(&stored(key)),
                    Operation::Finish(key, false) => {
                        writes.finish(&Task { id: Uuid::max(), ..stored(key) })
                    }
                    Operation::Change(key, change) => {
                        let raw = |n: u8| RawMessage::new(n.to_string(), &()).unwrap();
                        let change = match change {
                            Change::Schedule(n, due) => Change::Schedule(raw(n), due),
                            Change::Call(n) => Change::Call(raw(n)),
                            Change::DeadLetter(n, cause) => Change::DeadLetter(raw(n), cause),
                            Change::Cancel => Change::Cancel,
                        };
                        writes.change(KEYS[key], change, &context, DateTime::UNIX_EPOCH).unwrap();
                    }
                }
            }
            let (put, deleted) = writes.task_writes();
            table.retain(|_, task| {
                !deleted
                    .iter()
                    .any(|(_, key, id)| *key == task.key && id.is_none_or(|id| id == task.id))
            });
            table.extend(put.into_iter().map(|task| (task.key.clone(), task.clone())));
        }
        table
            .values()
            .map(|task| format!("{} {:?} {} {:?}", task.key, task.kind, task.r#type, task.due))
            .collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_batch_equals_its_inputs_in_sequence(operations in prop::collection::vec(operation(), 1..8)) {
            prop_assert_eq!(table_after([&operations[..]].into_iter()), table_after(operations.chunks(1)));
        }
    }

    #[test]
    fn a_timer_without_a_correlation_id_is_refused() {
        let (config, now) = (Config::new("test"), DateTime::UNIX_EPOCH);
        let timer = Change::Schedule(RawMessage::new("Tick", &()).unwrap(), now);
        let refused = Writes::new(&config, "").change("key", timer, &Context::default(), now);
        assert!(matches!(refused, Err(Error::NoCorrelationId)));
    }
}
