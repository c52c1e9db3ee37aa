//! What a released version stored must open whole in every later one.
//!
//! `tests/formats/1` is a dump of each database, taken with sagas in flight, and a copy of every type
//! of message. Only the deadlines were moved, to a century ahead. Never edit it: add another folder.

use std::collections::BTreeSet;

use anyhow::Result;
use contracts::api::{Affected, FailedMessage, NewOrder, Order, Page, Settlement};
use contracts::{Message, MessageType, ServiceName};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use strum::IntoEnumIterator;

use crate::harness::{Site, until};

fn stored(name: &str) -> Result<String> {
    Ok(std::fs::read_to_string(format!(
        "{}/../../tests/formats/1/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))?)
}

/// As a later version might send them.
fn with_unknown_fields(line: &str) -> Result<Value> {
    let mut event: Value = serde_json::from_str(line)?;
    event["laterextension"] = "x".into();
    event["data"]["later_field"] = json!({"nested": [1]});
    Ok(event)
}

#[test]
fn every_type_of_message_reads_and_writes_as_its_golden_copy_and_may_gain_fields() -> Result<()> {
    let mut covered = BTreeSet::new();
    for line in stored("messages.jsonl")?.lines() {
        let (golden, message): (Value, Message) =
            (serde_json::from_str(line)?, serde_json::from_str(line)?);
        assert_eq!(json!(message), json!({"type": golden["type"], "data": golden["data"]}));
        assert_eq!(serde_json::from_value::<Message>(with_unknown_fields(line)?)?, message);
        covered.insert(MessageType::from(message).to_string());
    }
    assert_eq!(covered, MessageType::iter().map(|kind| kind.to_string()).collect());
    Ok(())
}

#[tokio::test]
async fn a_dump_with_sagas_in_flight_opens_and_they_complete() -> Result<()> {
    let mut site = Site::new().await?;
    for (service, url) in &site.wiring().database_urls {
        PgConnection::connect(url)
            .await?
            .execute(AssertSqlSafe(stored(&format!("{service}.sql"))?))
            .await?;
    }
    let shop = site.start().await?;
    for line in stored("orchestrator-queue.jsonl")?.lines() {
        shop.deliver(ServiceName::Orchestrator, with_unknown_fields(line)?.to_string().as_bytes())
            .await?;
    }
    let [refund] =
        shop.get::<Page<FailedMessage>>("/api/failed-messages").await?.items.try_into().unwrap();
    shop.post::<Affected>(&format!("/api/failed-messages/{}/retry", refund.id), &()).await?;
    until(|| async {
        Ok(shop.order(refund.order_id.unwrap()).await?.settlement == Settlement::Done)
    })
    .await?;
    shop.assert_sound().await?;

    let orders = shop.get::<Page<Order>>("/api/orders").await?.items;
    let outcome =
        |order: &Order| format!("{} {}", order.idempotency_key.as_ref().unwrap(), order.status);
    let expected = [
        "in-the-outbox confirmed",
        "charging confirmed",
        "queued-for-the-orchestrator confirmed",
        "refund-parked cancelled",
        "short cancelled",
        "declined cancelled",
        "settled confirmed",
    ];
    assert_eq!(orders.iter().map(outcome).collect::<Vec<_>>(), expected);

    // The hash of a request is stored too, so an old key must still know its request.
    let request = json!({"items": [{"sku": "MUG", "quantity": 4}], "payment_method": "pm_card_visa", "saga": "orchestration", "deadline_seconds": 3600});
    assert_eq!(
        shop.place(&serde_json::from_value::<NewOrder>(request)?, Some("settled"), 0).await?.id,
        orders[6].id
    );
    Ok(())
}
