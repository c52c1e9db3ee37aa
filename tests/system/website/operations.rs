//! What the operator sees and does.

use anyhow::Result;
use contracts::api::{Affected, AuditRun, AuditState, FailedMessage, Page, Throughput};
use contracts::{ServiceName, Style};
use lab::eventually;
use reqwest::Method;
use serde_json::json;

use super::{DECLINED_CARD, GOOD_CARD, feed_until, status};
use crate::harness::{PATIENCE, TestShop, one, until};

const FEED: &str = "/operations/live";

async fn audited(shop: &TestShop) -> Result<AuditRun> {
    shop.post::<AuditRun>("/api/audit", &()).await?;
    let finished = || async {
        let run: AuditRun = shop.get("/api/audit").await?;
        Ok((run.state != AuditState::Running).then_some(run))
    };
    eventually(PATIENCE, finished).await
}

#[tokio::test]
async fn the_audit_passes_a_sound_shop_and_names_what_was_tampered_with() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(5).await?;
    shop.buy(&one(&sku, GOOD_CARD, Style::Choreography)).await?;
    assert_eq!(audited(&shop).await?.state, AuditState::Holds);

    sqlx::query("UPDATE stock SET sold = sold - 1, available = available + 1 WHERE sold > 0")
        .execute(&mut shop.database(ServiceName::Inventory).await?)
        .await?;
    let run = audited(&shop).await?;
    assert_eq!(run.state, AuditState::Violated);
    assert!(run.report.unwrap_or_default().contains(sku.as_str()));
    Ok(())
}

#[tokio::test]
async fn throughput_counts_each_outcome() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(5).await?;
    for card in [GOOD_CARD, GOOD_CARD, DECLINED_CARD] {
        shop.buy(&one(&sku, card, Style::Choreography)).await?;
    }
    until(|| async {
        let minute: Page<Throughput> = shop.get("/api/throughput?seconds=60").await?;
        let sum = |count: fn(&Throughput) -> i64| minute.items.iter().map(count).sum::<i64>();
        Ok((sum(|second| second.confirmed), sum(|second| second.cancelled)) == (2, 1))
    })
    .await
}

#[tokio::test]
async fn a_failed_message_is_shown_as_text_and_can_be_discarded() -> Result<()> {
    let shop = TestShop::start().await?;
    for service in [ServiceName::Inventory, ServiceName::Payment, ServiceName::Payment] {
        shop.deliver(service, b"<b>not JSON</b>").await?;
    }
    let failed =
        async || anyhow::Ok(shop.get::<Page<FailedMessage>>("/api/failed-messages").await?.items);
    until(|| async { Ok(failed().await?.len() == 3) }).await?;
    let feed = feed_until(&shop, FEED, "&lt;b&gt;not JSON&lt;/b&gt;").await?;
    assert!(!feed.contains("<b>not"));

    let group = json!({"service": "payment", "cause": failed().await?[0].cause});
    assert_eq!(shop.post::<Affected>("/api/failed-messages/discard", &group).await?.count, 2);
    let discard = format!("/api/failed-messages/{}/discard", failed().await?[0].id);
    assert_eq!(status(shop.operator(Method::POST, &discard)).await?, 200);
    assert_eq!(status(shop.operator(Method::POST, &discard)).await?, 404);
    assert!(failed().await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn the_dashboard_outlives_a_service_and_offers_no_faults_outside_lab_mode() -> Result<()> {
    let shop = TestShop::start().await?;
    shop.process(ServiceName::Order).stop().await;
    let feed = feed_until(&shop, FEED, "id=\"faults\"").await?;
    assert!(feed.contains("process: does not answer") && feed.contains("Ready"), "{feed}");
    assert!(!feed.contains("Pause"));
    let pause = json!({"kind": "paused-consumer", "service": "payment"});
    assert_eq!(status(shop.operator(Method::POST, "/api/lab/faults").json(&pause)).await?, 403);
    Ok(())
}
