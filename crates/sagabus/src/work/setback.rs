//! What becomes of an input that failed: another try later, or a place among the failed messages.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::blame::{Blame, blame};
use crate::error::{describe, outage, printable};
use crate::event::Event;
use crate::store::outbox;
use crate::store::promises::{self, Kind, Promise, Ticket};
use crate::store::statement::Statement;
use crate::{Bus, Entry, EntryKind, Error, Failure};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Short, so that work resumes soon after an outage ends.
const LONGEST_OUTAGE_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Stores a message that failed, so that its delivery can be acked and the queue can move on.
pub async fn store_incoming(bus: &Bus, body: &[u8], failure: Failure) {
    let setback = Setback::of(bus, &unstored(Kind::Incoming, body), &failure);
    bus.insist(|| async {
        let mut tx = bus.pool().begin().await?;
        Statement::default().put_promises(&[&setback.promise]).execute(&mut tx).await?;
        setback.note(&mut tx).await?;
        tx.commit().await
    })
    .await;
}

/// Moves a row that cannot be sent out of the way of the others.
pub async fn park_outgoing(bus: &Bus, id: Uuid, body: String, failure: Failure) {
    let setback = Setback::of(bus, &unstored(Kind::Outgoing, body.as_bytes()), &failure);
    bus.query(async {
        let mut tx = bus.pool().begin().await?;
        outbox::remove(&mut *tx, &[id]).await?;
        Statement::default().put_promises(&[&setback.promise]).execute(&mut tx).await?;
        tx.commit().await
    })
    .await;
}

/// If this write is lost, the promise comes back anyway when its lease runs out.
pub async fn retry_stored(bus: &Bus, promise: &Promise, failure: Failure) {
    let setback = Setback::of(bus, promise, &failure);
    let _ = tokio::time::timeout(promises::LEASE, async {
        let mut tx = bus.pool().begin().await?;
        if promises::put_back(&mut tx, &setback.promise).await? {
            setback.note(&mut tx).await?;
        }
        tx.commit().await
    })
    .await;
}

pub fn report_parked(bus: &Bus, promise: &Promise, event: Option<&Event>) {
    bus.0.metrics.count("parked", 1);
    let trace_id = event.and_then(|event| event.context.trace.id()).map(tracing::field::display);
    let (id, correlation_id) = (promise.ticket.generation, promise.ticket.correlation_id);
    tracing::error!(%id, %correlation_id, trace_id, cause = promise.cause, "parked a message");
}

fn unstored(kind: Kind, body: &[u8]) -> Promise {
    let generation = Uuid::now_v7();
    // Copies of one message share a key, and so are stored once.
    let (correlation_id, id) = Event::parse(body)
        .map_or((Uuid::nil(), generation), |event| (event.context.correlation_id, event.id));
    Promise::new(
        kind,
        Ticket { correlation_id, key: format!("message {id}"), generation },
        body.to_vec(),
        None,
    )
}

fn back_off(attempts_before: i32) -> Duration {
    (FIRST_RETRY * 2_u32.pow(attempts_before.min(16) as u32)).min(LONGEST_RETRY)
}

/// The longer an input has waited, the longer it waits.
fn wait_out(failure: &Failure, age: TimeDelta) -> Duration {
    let usual = (age.to_std().unwrap_or_default() / 2).clamp(FIRST_RETRY, LONGEST_OUTAGE_RETRY);
    outage(failure).map_or(usual, |outage| outage.retry_after.clamp(usual, LONGEST_RETRY_AFTER))
}

struct Setback {
    promise: Promise,
    entry: Option<Entry>,
}

impl Setback {
    fn of(bus: &Bus, before: &Promise, failure: &Failure) -> Self {
        let now = Utc::now();
        let event = Event::parse(&before.body).ok();
        let cause = printable(&failure.to_string());
        let is_unreadable = matches!(
            failure.downcast_ref(),
            Some(Error::Malformed(_) | Error::Unreadable(_) | Error::Unexpected)
        );
        let is_outage = outage(failure).is_some() || blame(failure) == Blame::Outage;

        let attempts = before.attempts + i32::from(!is_outage);
        let delay = match &event {
            Some(event) if is_outage => Some(wait_out(failure, now - event.time)),
            Some(_) if !is_unreadable && attempts < bus.0.config.max_attempts.into() => {
                Some(back_off(before.attempts))
            }
            _ => None,
        };

        // A long outage is one line of the journal, not one for each try.
        let is_news = !is_outage || before.cause.as_ref() != Some(&cause);
        let kind = if delay.is_some() { EntryKind::Retry } else { EntryKind::Parked };
        // Only the cause: its sources may quote the message, and more people read a journal.
        let entry = event.as_ref().filter(|_| is_news);
        let entry = entry.map(|event| Entry::new(kind, event, Some(cause.clone())));
        let (due, cause, error) =
            (delay.map(|delay| now + delay), Some(cause), Some(describe(failure)));
        let promise = Promise { due, attempts, cause, error, ..before.clone() };
        match delay {
            Some(_) => bus.0.metrics.count(if is_outage { "postponed" } else { "retried" }, 1),
            None => report_parked(bus, &promise, event.as_ref()),
        }
        Self { promise, entry }
    }

    async fn note(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        Statement::default().append_to_journal(self.entry.as_slice()).execute(tx).await.map(drop)
    }
}
