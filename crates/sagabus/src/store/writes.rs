//! The effects of one transaction, gathered so that each table is written once.

use std::collections::BTreeMap;

use chrono::Utc;
use serde::Serialize;
use sqlx::PgConnection;
use uuid::Uuid;

use super::promises::{self, Kind, Promise, Ticket};
use super::{journal, outbox};
use crate::broker::relay::Outgoing;
use crate::error::printable;
use crate::event::Draft;
use crate::spans::Span;
use crate::{Bus, Change, Context, Effects, Entry, EntryKind, Error, column};

pub struct Writes<'a> {
    bus: &'a Bus,
    /// Whether the rows are taken up straight after the commit, and so start under a lease.
    handed_over: bool,
    pub outgoing: Vec<Outgoing>,
    pub entries: Vec<Entry>,
    /// The last change to each key. None cancels.
    promises: BTreeMap<(Uuid, String), Option<Scheduled>>,
}

struct Scheduled {
    promise: Promise,
    at_once: bool,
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
        let (payload, due, cause) = match change {
            Change::Schedule(payload, due) => (payload, Some(due), None),
            Change::Park(..) if matches!(self.promises.get(&slot), Some(Some(_))) => return Ok(()),
            Change::Park(payload, cause) => (payload, None, Some(printable(&cause))),
            Change::Cancel => {
                self.promises.insert(slot, None);
                return Ok(());
            }
        };
        let event = Draft::of(&payload)?.seal(self.bus.name(), context.clone())?;
        if cause.is_some() {
            self.entries.push(Entry::new(EntryKind::Parked, &event, cause.clone()));
        }
        let at_once = self.handed_over && due.is_some_and(|due| due <= event.time);
        let due = if at_once { Some(event.time + promises::LEASE) } else { due };
        let ticket = Ticket { correlation_id: slot.0, key: slot.1.clone(), generation: event.id };
        let promise = Promise::new(Kind::Promise, ticket, event.body.into_bytes(), due);
        let promise =
            Promise { attempts: cause.is_some().into(), error: cause.clone(), cause, ..promise };
        self.promises.insert(slot, Some(Scheduled { promise, at_once }));
        Ok(())
    }

    pub async fn save(&self, tx: &mut PgConnection) -> Result<(), Error> {
        let due = if self.handed_over { Utc::now() + outbox::LEASE } else { Utc::now() };
        let scheduled: Vec<_> =
            self.promises.values().flatten().map(|scheduled| &scheduled.promise).collect();
        let cancelled = self.promises.iter().filter(|(_, change)| change.is_none());
        let cancelled: Vec<_> = cancelled.map(|(slot, _)| slot).collect();
        outbox::append(tx, &column(&self.outgoing, |outgoing| &outgoing.event), due).await?;
        journal::append(tx, &self.entries).await?;
        promises::put(tx, &scheduled).await?;
        Ok(promises::cancel(tx, &cancelled).await?)
    }

    /// What to take up after the commit: events to send, and promises to keep at once.
    pub fn into_handover(self) -> (Vec<Outgoing>, impl Iterator<Item = Promise> + use<>) {
        let promises = self.promises.into_values().flatten().filter(|scheduled| scheduled.at_once);
        (self.outgoing, promises.map(|scheduled| scheduled.promise))
    }
}
