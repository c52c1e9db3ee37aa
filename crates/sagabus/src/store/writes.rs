//! The effects of one transaction, gathered so that each table is written once.

use std::collections::BTreeMap;

use chrono::Utc;
use serde::Serialize;
use sqlx::PgConnection;
use uuid::Uuid;

use super::outbox;
use super::promises::{self, Kind, Promise, Ticket};
use super::statement::Statement;
use crate::broker::relay::Outgoing;
use crate::error::printable;
use crate::event::{Draft, Event};
use crate::spans::Span;
use crate::work::setback;
use crate::{Bus, Change, Context, Effects, Entry, EntryKind, Error, Source, column};

pub struct Writes<'a> {
    bus: &'a Bus,
    /// Whether the rows are taken up straight after the commit, and so start under a lease.
    handed_over: bool,
    pub outgoing: Vec<Outgoing>,
    pub entries: Vec<Entry>,
    /// The last change to each key. None cancels.
    promises: BTreeMap<(Uuid, String), Option<Scheduled>>,
    /// After `save`, only those whose keys were free.
    parked: Vec<Parked>,
}

struct Scheduled {
    promise: Promise,
    at_once: bool,
}

struct Parked {
    promise: Promise,
    event: Event,
}

impl<'a> Writes<'a> {
    pub fn for_handover(bus: &'a Bus) -> Self {
        Self { handed_over: true, ..Self::for_the_sweep(bus) }
    }

    pub fn for_the_sweep(bus: &'a Bus) -> Self {
        Self {
            bus,
            handed_over: false,
            outgoing: Vec::new(),
            entries: Vec::new(),
            promises: BTreeMap::new(),
            parked: Vec::new(),
        }
    }

    pub fn add(&mut self, effects: Effects<impl Serialize, impl Serialize>) -> Result<(), Error> {
        for message in &effects.messages {
            self.publish(message, &effects.context)?;
        }
        for (key, change) in effects.promises {
            self.change_promise(key, change, &effects.context)?;
        }
        Ok(())
    }

    pub fn publish(&mut self, message: &impl Serialize, context: &Context) -> Result<(), Error> {
        let draft = Draft::of(message)?;
        let exchange =
            self.bus.0.config.broker.as_ref().map_or("", |broker| broker.topology.exchange());
        let span = Span::send(&draft.name, exchange, context);
        let event =
            draft.seal(self.bus.name(), Context { trace: span.trace(), ..context.clone() })?;
        self.entries.push(Entry::new(
            EntryKind::Sent,
            &event,
            draft.data.map(|data| data.get().to_owned()),
        ));
        self.outgoing.push(Outgoing { _span: span.of_message(event.id), event });
        Ok(())
    }

    pub fn change_promise(
        &mut self,
        key: &str,
        change: Change<impl Serialize>,
        context: &Context,
    ) -> Result<(), Error> {
        let slot = (context.correlation_id, key.to_owned());
        let seal = |payload| Draft::of(&payload)?.seal(self.bus.name(), context.clone());
        let promise = |generation, body: String, due| {
            let ticket = Ticket { correlation_id: slot.0, key: key.to_owned(), generation };
            Promise::new(Kind::Promise, ticket, body.into_bytes(), due)
        };
        let scheduled = match change {
            Change::Schedule(payload, due) => {
                let event = seal(payload)?;
                let at_once = self.handed_over && due <= event.time;
                let due = if at_once { event.time + promises::LEASE } else { due };
                Some(Scheduled { promise: promise(event.id, event.body, Some(due)), at_once })
            }
            Change::Park(payload, cause) => {
                let (event, cause) = (seal(payload)?, Some(printable(&cause)));
                let promise = promise(event.id, event.body.clone(), None);
                let promise = Promise { attempts: 1, error: cause.clone(), cause, ..promise };
                self.parked.push(Parked { promise, event });
                return Ok(());
            }
            Change::Cancel => None,
        };
        self.parked.retain(|Parked { promise: Promise { ticket, .. }, .. }| {
            (ticket.correlation_id, &ticket.key) != (slot.0, &slot.1)
        });
        self.promises.insert(slot, scheduled);
        Ok(())
    }

    pub async fn save(&mut self, tx: &mut PgConnection) -> Result<(), Error> {
        let is_leased = self.handed_over || self.is_captured();
        let due = if is_leased { Utc::now() + outbox::LEASE } else { Utc::now() };
        let scheduled: Vec<_> =
            self.promises.values().flatten().map(|scheduled| &scheduled.promise).collect();
        let cancelled = self.promises.iter().filter(|(_, change)| change.is_none());
        let cancelled: Vec<_> = cancelled.map(|(slot, _)| slot).collect();
        Statement::default()
            .append_to_outbox(&column(&self.outgoing, |outgoing| &outgoing.event), due)
            .put_promises(&scheduled)
            .cancel_promises(&cancelled)
            .append_to_journal(&self.entries)
            .execute(tx)
            .await?;
        // One at a time, to learn which are news. They are rare.
        for parked in std::mem::take(&mut self.parked) {
            if Statement::default().put_promises(&[&parked.promise]).execute(tx).await? > 0 {
                let cause = parked.promise.cause.clone();
                let entry = Entry::new(EntryKind::Parked, &parked.event, cause);
                Statement::default().append_to_journal(&[entry]).execute(tx).await?;
                self.parked.push(parked);
            }
        }
        Ok(())
    }

    /// What to take up after the commit: events to send, and promises to keep at once.
    pub fn into_handover(mut self) -> (Vec<Outgoing>, impl Iterator<Item = Promise> + use<>) {
        for Parked { promise, event } in &self.parked {
            setback::report_parked(self.bus, promise, Some(event));
        }
        if self.is_captured() {
            self.outgoing.clear();
        }
        let promises = self.promises.into_values().flatten().filter(|scheduled| scheduled.at_once);
        (self.outgoing, promises.map(|scheduled| scheduled.promise))
    }

    /// Whether outbox rows reach the relay through the write-ahead log.
    fn is_captured(&self) -> bool {
        self.bus.0.config.source != Source::Handover
    }
}
