//! What becomes of an input that failed: another try later, or a place among the failed messages.

use std::time::Duration;

use chrono::Utc;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::error::{describe, outage, printable};
use crate::event::Event;
use crate::store::promises::{self, Kind, Promise, Ticket};
use crate::store::{journal, outbox};
use crate::{Bus, Entry, EntryKind, Error, Failure};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Short, so that work resumes soon after an outage ends.
const LONGEST_OUTAGE_RETRY: Duration = Duration::from_secs(2);

/// Stores a message that failed, so that its delivery can be acked and the queue can move on.
pub async fn store_incoming(bus: &Bus, body: &[u8], failure: Failure) {
    let setback = Setback::of(bus, &unstored(Kind::Incoming, body), &failure);
    bus.insist(|| async {
        let mut tx = bus.pool().begin().await?;
        promises::put(&mut tx, &[&setback.promise]).await?;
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
        promises::put(&mut tx, &[&setback.promise]).await?;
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

struct Setback {
    promise: Promise,
    entry: Option<Entry>,
}

impl Setback {
    fn of(bus: &Bus, before: &Promise, failure: &Failure) -> Self {
        let now = Utc::now();
        let event = Event::parse(&before.body).ok();
        let error = describe(failure);
        let is_unreadable = matches!(
            failure.downcast_ref(),
            Some(Error::Malformed(_) | Error::Unreadable(_) | Error::Unexpected)
        );

        let attempts = before.attempts + i32::from(outage(failure).is_none());
        let (outcome, delay) = if let Some(outage) = outage(failure) {
            // The longer it has waited, the longer it waits.
            let age = event
                .as_ref()
                .and_then(|event| (now - event.time).to_std().ok())
                .unwrap_or_default();
            (
                "postponed",
                Some((age / 2).clamp(FIRST_RETRY, LONGEST_OUTAGE_RETRY).max(outage.retry_after)),
            )
        } else if event.is_none() || is_unreadable || attempts >= bus.0.config.max_attempts.into() {
            ("parked", None)
        } else {
            (
                "retried",
                Some((FIRST_RETRY * 2_u32.pow(before.attempts.min(16) as u32)).min(LONGEST_RETRY)),
            )
        };
        bus.0.metrics.count(outcome, 1);
        if delay.is_none() {
            let trace_id = event
                .as_ref()
                .and_then(|event| event.context.trace.id())
                .map(tracing::field::display);
            let (id, correlation_id) = (before.ticket.generation, before.ticket.correlation_id);
            tracing::error!(%id, %correlation_id, trace_id, cause = printable(&failure.to_string()), "parked a message");
        }

        // A long outage is one line of the journal, not one for each try.
        let is_news = outcome != "postponed" || before.error.as_ref() != Some(&error);
        let kind = if delay.is_some() { EntryKind::Retry } else { EntryKind::Parked };
        let entry =
            event.filter(|_| is_news).map(|event| Entry::new(kind, &event, Some(error.clone())));
        let (due, cause) = (delay.map(|delay| now + delay), Some(printable(&failure.to_string())));
        Self {
            promise: Promise { due, attempts, cause, error: Some(error), ..before.clone() },
            entry,
        }
    }

    async fn note(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        journal::append(tx, self.entry.as_slice()).await
    }
}
