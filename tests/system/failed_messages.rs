//! What the system cannot finish alone is shown to an operator.

use anyhow::Result;
use contracts::api::{Affected, FailedMessage, FailureGroup, Order, Page, Settlement, Status};
use contracts::{Fault, ServiceName, Style};
use futures::TryStreamExt;
use lab::audit::{Told, audit};
use lab::load::{item, new_order};
use serde_json::json;
use sqlx::{Executor, PgPool};

use crate::harness::{PRICE, TestShop, one, until};

async fn failed(shop: &TestShop) -> Result<Vec<FailedMessage>> {
    shop.list("/api/failed-messages").try_collect().await
}

async fn order_whose_refund_failed(
    shop: &TestShop,
    style: Style,
) -> Result<(Order, FailedMessage)> {
    let sku = shop.product(2).await?;
    shop.buy(&one(&sku, "pm_card_visa", style)).await?;
    let order =
        shop.buy(&new_order(vec![item(sku, 1)], "pm_sandbox_refund_fails", style, Some(2))).await?;
    assert_eq!((order.status, order.settlement), (Status::Cancelled, Settlement::NeedsAttention));
    let [message] = failed(shop).await?.try_into().unwrap();
    Ok((order, message))
}

#[tokio::test]
async fn a_refund_that_fails_needs_attention_and_a_retry_settles_it() -> Result<()> {
    let shop = TestShop::start().await?;
    for style in Style::SAGAS {
        let (order, message) = order_whose_refund_failed(&shop, style).await?;
        assert_eq!(
            (message.service, message.order_id, message.attempts),
            (ServiceName::Payment, Some(order.id), 1)
        );
        assert_eq!(
            (message.r#type.as_deref(), &message.trace_id),
            (Some("ReverseIntent"), &order.trace_id)
        );
        assert!(
            message.error.contains("refused the refund")
                && message.body.contains(&order.id.to_string()),
            "{message:?}"
        );
        assert_eq!(shop.takings(&order).await?.held(), PRICE);
        let report = audit(&shop, &Told::default()).await?;
        assert!(report.holds() && report.needs_attention == [order.id], "{report}");

        shop.post::<Affected>(&format!("/api/failed-messages/{}/retry", message.id), &()).await?;
        until(|| async { Ok(shop.order(order.id).await?.settlement == Settlement::Done) }).await?;
        assert_eq!(shop.takings(&order).await?.held(), 0);
        assert!(failed(&shop).await?.is_empty());
    }
    shop.assert_sound().await
}

#[tokio::test]
async fn a_failed_refund_cannot_be_discarded() -> Result<()> {
    let shop = TestShop::start().await?;
    let (_, message) = order_whose_refund_failed(&shop, Style::Choreography).await?;
    let refused =
        shop.post::<Affected>(&format!("/api/failed-messages/{}/discard", message.id), &()).await;
    assert!(refused.unwrap_err().to_string().starts_with("409"));
    assert_eq!(failed(&shop).await?[0].id, message.id);
    Ok(())
}

#[tokio::test]
async fn a_deadline_that_meets_a_broken_table_still_settles_its_order() -> Result<()> {
    let shop = TestShop::start().await?;
    let request = new_order(
        vec![item(shop.product(1).await?, 1)],
        "pm_sandbox_slow",
        Style::Choreography,
        Some(2),
    );
    let (order, mut db) =
        (shop.place(&request, None, 0).await?, shop.database(ServiceName::Order).await?);
    db.execute("ALTER TABLE orders RENAME reason TO gone").await?;
    let failing =
        "SELECT EXISTS (SELECT FROM sagabus.task WHERE type = 'Deadline' AND attempts >= 5)";
    let pool = PgPool::connect(&shop.stack.database_urls[&ServiceName::Order]).await?;
    until(|| async { Ok(sqlx::query_scalar(failing).fetch_one(&pool).await?) }).await?;

    db.execute("ALTER TABLE orders RENAME gone TO reason").await?;
    assert_eq!(shop.settled(&order).await?.status, Status::Cancelled);
    shop.assert_sound().await
}

#[tokio::test]
async fn bad_messages_are_parked_by_cause_and_hold_up_no_order() -> Result<()> {
    let shop = TestShop::start().await?;
    let event = |name, data| {
        json!({"specversion": "1.0", "id": uuid::Uuid::new_v4(), "source": "test", "type": name, "data": data}).to_string()
    };
    for service in [ServiceName::Order, ServiceName::Inventory, ServiceName::Payment] {
        shop.deliver(service, b"\xff\0 not json").await?;
    }
    shop.deliver(
        ServiceName::Payment,
        event("Teleported", json!({"payment_method": "pm_private"})).as_bytes(),
    )
    .await?;
    shop.deliver(
        ServiceName::Inventory,
        event("CommitStock", json!({"order_id": uuid::Uuid::new_v4()})).as_bytes(),
    )
    .await?;
    assert_eq!(
        shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography)).await?.status,
        Status::Confirmed
    );

    until(|| async { Ok(failed(&shop).await?.len() == 5) }).await?;
    let all = failed(&shop).await?;
    assert!(
        all.iter()
            .any(|message| message.cause == "no stock is held to sell" && message.attempts == 1),
        "{all:#?}"
    );
    assert!(all.iter().all(|message| !message.body.contains("pm_private")));
    let first: Page<FailedMessage> = shop.get("/api/failed-messages?limit=2").await?;
    let rest: Page<FailedMessage> =
        shop.get(&format!("/api/failed-messages?after={}", first.next.unwrap())).await?;
    assert!(
        first
            .items
            .iter()
            .chain(&rest.items)
            .map(|message| message.id)
            .eq(all.iter().map(|message| message.id))
    );

    let groups: Page<FailureGroup> = shop.get("/api/failed-messages/groups").await?;
    assert_eq!(groups.items.iter().map(|group| group.count).collect::<Vec<_>>(), [1; 5]);
    let garbage =
        json!({"cause": all.iter().find(|message| message.r#type.is_none()).unwrap().cause});
    assert_eq!(shop.post::<Affected>("/api/failed-messages/retry", &garbage).await?.count, 3);
    until(|| async { Ok(failed(&shop).await?.len() == 5) }).await?;
    assert_eq!(shop.post::<Affected>("/api/failed-messages/discard", &garbage).await?.count, 3);
    assert_eq!(failed(&shop).await?.len(), 2);
    let unknown = shop
        .post::<Affected>(&format!("/api/failed-messages/{}/retry", uuid::Uuid::new_v4()), &())
        .await;
    assert!(unknown.unwrap_err().to_string().starts_with("404"));
    Ok(())
}

#[tokio::test]
async fn a_provider_outage_uses_up_no_attempts_and_parks_nothing() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let (sku, outage) = (shop.product(1).await?, Fault::FailingProvider { percent: 100 });
    shop.start_fault(&outage).await?;
    let order = shop.place(&one(&sku, "pm_card_visa", Style::Choreography), None, 0).await?;
    until(|| async {
        Ok(shop.metric(ServiceName::Payment, "sagabus_inputs_total{outcome=\"postponed\"}").await?
            > 5.)
    })
    .await?;
    shop.stop_fault(&outage).await?;
    assert_eq!(shop.settled(&order).await?.status, Status::Confirmed);
    assert!(failed(&shop).await?.is_empty());
    shop.assert_sound().await
}
