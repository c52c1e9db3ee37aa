//! The plain handler, and the lower layer that it is built on.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use opentelemetry::trace::{TraceContextExt, TraceId};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use sagabus::{Bus, Context, Failure, Handler, Outage, RetryPolicy};
use sqlx::PgConnection;
use uuid::Uuid;

use super::outsider::{Outsider, note_in};
use super::recorder::Note::{self, Call, Escalate, Forward, Fragile, Hang, Record, Remind, Text};
use super::recorder::{Gate, record};
use super::rig::{Rig, new_saga, publish, until_ready};

#[derive(Clone)]
struct Plain {
    bus: Bus,
    seen: Arc<Seen>,
}

#[derive(Default)]
struct Seen {
    gate: Gate,
    has_failed: AtomicBool,
    traces: Mutex<Vec<TraceId>>,
}

impl Handler for Plain {
    type Message = Note;

    async fn handle(
        &self,
        tx: &mut PgConnection,
        note: Note,
        context: &Context,
    ) -> Result<(), Failure> {
        let trace = opentelemetry::Context::current().span().span_context().trace_id();
        self.seen.traces.lock().unwrap().push(trace);
        match note {
            Record(number) => record(tx, &[number]).await?,
            Forward(number) => self.bus.publish(tx, &Call(number), context).await?,
            Call(number) => {
                self.bus.schedule(tx, "key", Utc::now(), &Fragile(number), context).await?;
            }
            Fragile(number) => {
                record(tx, &[number]).await?;
                self.seen
                    .has_failed
                    .swap(true, SeqCst)
                    .then_some(())
                    .ok_or("the first try fails")?;
            }
            Escalate(number) => {
                record(tx, &[number]).await?;
                let _ignored = sqlx::query("SELECT 1 / 0").execute(tx).await;
            }
            // As from a pool of some other database.
            Remind(_) => return Err(sqlx::Error::PoolTimedOut.into()),
            Hang => {
                self.seen.gate.pass().await;
                self.bus.publish(tx, &Text("done".into()), context).await?;
            }
            _ => return Err(Outage::new("the other side is down").into()),
        }
        Ok(())
    }
}

async fn start(rig: &Rig) -> Result<Plain> {
    let plain = Plain { bus: rig.bus()?, seen: Arc::default() };
    plain.seen.gate.shut();
    plain.bus.consume(plain.clone());
    until_ready(&plain.bus).await?;
    Ok(plain)
}

#[tokio::test]
async fn the_callers_transaction_decides_what_is_published_scheduled_and_seen() -> Result<()> {
    let rig = Rig::new().await?;
    let (bus, webhook) = (start(&rig).await?.bus, Uuid::new_v4());
    let soon = Utc::now() + TimeDelta::seconds(1);
    for (number, commits) in [(10, false), (20, true)] {
        let (mut tx, saga) = (rig.db.begin().await?, new_saga());
        assert!(bus.deduplicate(&mut tx, webhook).await?);
        bus.publish(&mut tx, &Record(number), &saga).await?;
        bus.schedule(&mut tx, "kept", soon, &Record(0), &saga).await?;
        bus.schedule(&mut tx, "kept", soon, &Record(number + 1), &saga).await?;
        bus.schedule(&mut tx, "cancelled", Utc::now(), &Record(0), &saga).await?;
        bus.cancel(&mut tx, "cancelled", &saga).await?;
        if commits { tx.commit().await? } else { tx.rollback().await? }
    }
    rig.assert_records([20, 21]).await?;
    let kept = format!("sagabus.history WHERE kind = 'timer' AND at >= '{soon}'");
    assert_eq!((rig.count(&kept).await?, rig.count("sagabus.task").await?), (1, 0));
    assert!(!bus.deduplicate(&mut *rig.db.acquire().await?, webhook).await?);
    Ok(())
}

#[tokio::test]
async fn a_trace_goes_on_through_the_outbox_a_timer_and_a_retry() -> Result<()> {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
    let (rig, mut saga) = (Rig::new().await?, new_saga());
    saga.trace.parent = Some(format!("00-{TRACE}-b7ad6b7169203331-01"));
    let plain = start(&rig).await?;
    publish(&plain.bus, &saga, [Forward(1)]).await?;

    // Once: the try that failed was rolled back.
    rig.until_count("sagabus.history WHERE kind = 'timer'", 1).await?;
    rig.assert_records([1]).await?;
    assert_eq!(*plain.seen.traces.lock().unwrap(), [TraceId::from_hex(TRACE)?; 4]);
    Ok(())
}

#[tokio::test]
async fn a_slow_message_does_not_hold_up_the_rest() -> Result<()> {
    let rig = Rig::new().await?;
    let plain = start(&rig).await?;
    publish(&plain.bus, &new_saga(), [Hang, Record(1)]).await?;
    rig.assert_records([1]).await?;
    assert_eq!(plain.seen.gate.arrivals(), 1, "it is still on its first try");
    Ok(())
}

#[tokio::test]
async fn an_outage_in_a_handler_postpones_its_message_alone() -> Result<()> {
    let mut rig = Rig::new().await?;
    (rig.config.handlers, rig.config.retry.max_attempts) = (1, 1);
    let plain = start(&rig).await?;
    publish(&plain.bus, &new_saga(), [Text("meets an outage".into()), Record(1)]).await?;
    rig.assert_records([1]).await?;
    rig.until_count("sagabus.task WHERE due IS NOT NULL AND attempts = 0", 1).await
}

#[tokio::test]
async fn an_outage_of_some_other_database_holds_up_no_other_message() -> Result<()> {
    let rig = Rig::new().await?;
    let plain = start(&rig).await?;
    publish(&plain.bus, &new_saga(), (0..4).map(Remind).chain((0..50).map(Record))).await?;
    rig.assert_records(0..50).await?;
    rig.until_count("sagabus.task WHERE attempts = 0", 4).await
}

#[tokio::test]
async fn a_handler_that_ignores_an_sql_error_has_failed() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config = rig.config.clone().with_retry("Escalate", RetryPolicy::attempts(2));
    let plain = start(&rig).await?;
    publish(&plain.bus, &new_saga(), [Escalate(1)]).await?;
    rig.until_count("sagabus.failed_message WHERE attempts = 2", 1).await?;
    rig.assert_records([]).await
}

#[tokio::test]
async fn a_timer_needs_a_saga() -> Result<()> {
    let rig = Rig::new().await?;
    let (bus, mut db) = (rig.bus()?, rig.db.acquire().await?);
    let refused = bus.schedule(&mut db, "key", Utc::now(), &Record(1), &Context::default()).await;
    assert!(matches!(refused, Err(sagabus::Error::NoCorrelationId)), "{refused:?}");
    Ok(())
}

#[tokio::test]
async fn shutdown_sends_what_the_last_handler_published() -> Result<()> {
    let rig = Rig::new().await?;
    let plain = start(&rig).await?;
    let outsider = Outsider::connect(&rig).await?;
    outsider.subscribe("outside", "Text", &[]).await?;
    outsider.send_note(Hang).await?;
    plain.seen.gate.until_arrivals(1).await?;

    tokio::join!(biased; plain.bus.shutdown(), async { plain.seen.gate.open() });
    assert_eq!(note_in(&outsider.next("outside").await?)?, Text("done".into()));
    Ok(())
}
