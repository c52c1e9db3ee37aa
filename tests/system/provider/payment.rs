//! What payment makes of each kind of answer.

use std::time::Duration;

use anyhow::Result;
use contracts::api::{FailedMessage, Order, Page, Settlement, Status};
use contracts::{Fault, Reason, ServiceName, Style};
use lab::load::{item, new_order};
use reqwest::Method;
use serde_json::Value;

use super::front::Reply::{Afterwards, Honest, Instead};
use super::front::{Front, Headers, Post};
use super::{listed, request};
use crate::harness::{PRICE, Site, TestShop, one, until};

const RETRY: Headers = &[("stripe-should-retry", "true")];
const DO_NOT_RETRY: Headers = &[("stripe-should-retry", "false")];
const INVENTORY_PAUSED: Fault = Fault::PausedConsumer { service: ServiceName::Inventory };

async fn buy(shop: &TestShop) -> Result<Order> {
    shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography)).await
}

/// An order that is charged, and stays pending because inventory does not answer.
async fn charged_order(shop: &TestShop, card: &str) -> Result<Order> {
    let items = vec![item(shop.product(1).await?, 1)];
    shop.start_fault(&INVENTORY_PAUSED).await?;
    let order = shop.place(&new_order(items, card, Style::Parallel, Some(600)), None, 0).await?;
    until(|| async { Ok(shop.takings(&order).await?.charges == 1) }).await?;
    Ok(order)
}

async fn cancel(shop: &TestShop, order: &Order) -> Result<Settlement> {
    shop.cancel(order.id).await?;
    shop.stop_fault(&INVENTORY_PAUSED).await?;
    until(|| async { Ok(shop.order(order.id).await?.settlement != Settlement::Pending) }).await?;
    Ok(shop.order(order.id).await?.settlement)
}

#[tokio::test]
async fn advice_to_retry_overrides_a_400_and_advice_not_to_overrides_a_409() -> Result<()> {
    let (shop, front) = Front::start("/payment_intents", |_, earlier| match earlier.len() {
        0 => Instead(400, RETRY),
        1 => Instead(409, &[]),
        2 => Honest,
        _ => Instead(409, DO_NOT_RETRY),
    })
    .await?;

    assert_eq!((buy(&shop).await?.status, front.posts().len()), (Status::Confirmed, 3));
    assert_eq!((buy(&shop).await?.reason, front.posts().len()), (Some(Reason::PaymentDeclined), 4));
    assert!(front.posts().iter().all(|post| post.headers.contains_key("stripe-version")));
    shop.assert_sound().await
}

#[tokio::test]
async fn a_500_is_settled_by_the_intent_and_a_refused_confirm_is_a_decline() -> Result<()> {
    let (shop, front) = Front::start("/confirm", |_, earlier| match earlier {
        [] => Afterwards(500, DO_NOT_RETRY),
        _ => Instead(400, &[]),
    })
    .await?;

    assert_eq!((buy(&shop).await?.status, front.posts().len()), (Status::Confirmed, 1));
    assert_eq!((buy(&shop).await?.reason, front.posts().len()), (Some(Reason::PaymentDeclined), 2));
    shop.assert_sound().await
}

#[tokio::test]
async fn a_429_is_no_decline_and_is_waited_out_for_as_long_as_it_asks() -> Result<()> {
    let (shop, front) = Front::start("/payment_intents", |_, earlier| match earlier {
        [] => Instead(429, &[("retry-after", "3"), ("stripe-should-retry", "false")]),
        _ => Honest,
    })
    .await?;

    assert_eq!(buy(&shop).await?.status, Status::Confirmed);
    let posts = front.posts();
    assert!(posts[1].at - posts[0].at >= Duration::from_secs(3));
    Ok(())
}

#[tokio::test]
async fn a_refund_whose_key_replays_a_500_is_made_once_under_the_next_key() -> Result<()> {
    fn same_key(one: &Post, other: &Post) -> bool {
        one.headers["idempotency-key"] == other.headers["idempotency-key"]
    }
    let (shop, front) = Front::start("/refunds", |post, earlier| match earlier {
        [] => Instead(500, DO_NOT_RETRY),
        [first, ..] if same_key(post, first) => Instead(500, &[("idempotent-replayed", "true")]),
        _ => Honest,
    })
    .await?;
    let order = charged_order(&shop, "pm_card_visa").await?;

    assert_eq!(cancel(&shop, &order).await?, Settlement::Done);
    let posts = front.posts();
    let keys: Vec<_> = posts.iter().map(|post| same_key(post, &posts[0])).collect();
    assert_eq!(keys, [true, true, false]);
    assert_eq!(listed(&shop, "refunds", "amount").await?, [PRICE]);
    shop.assert_sound().await
}

#[tokio::test]
async fn a_refund_that_was_made_behind_a_500_is_found_and_not_made_again() -> Result<()> {
    let (shop, front) = Front::start("/refunds", |_, _| Afterwards(500, DO_NOT_RETRY)).await?;
    let order = charged_order(&shop, "pm_card_visa").await?;

    assert_eq!((cancel(&shop, &order).await?, front.posts().len()), (Settlement::Done, 1));
    shop.assert_sound().await
}

#[tokio::test]
async fn a_pending_refund_that_fails_waits_for_an_operator_whose_retry_settles_it() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let order = charged_order(&shop, "pm_sandbox_refund_fails_later").await?;

    assert_eq!(cancel(&shop, &order).await?, Settlement::NeedsAttention);
    assert_eq!(listed(&shop, "refunds", "status").await?, ["failed"]);

    let parked: Page<FailedMessage> = shop.get("/api/failed-messages").await?;
    let retry = format!("/api/failed-messages/{}/retry", parked.items[0].id);
    shop.operator(Method::POST, &retry).send().await?.error_for_status()?;
    until(|| async { Ok(shop.order(order.id).await?.settlement == Settlement::Done) }).await?;
    assert_eq!(listed(&shop, "refunds", "status").await?, ["succeeded", "failed"]);
    shop.assert_sound().await
}

#[tokio::test]
async fn a_partial_refund_by_someone_else_is_made_up_to_the_whole() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let order = charged_order(&shop, "pm_card_visa").await?;
    let intent = listed(&shop, "payment_intents", "id").await?.remove(0);
    let form = [("payment_intent", intent), ("amount", Value::from(100))];
    request(&shop, Method::POST, "refunds").form(&form).send().await?.error_for_status()?;

    assert_eq!(cancel(&shop, &order).await?, Settlement::Done);
    assert_eq!(listed(&shop, "refunds", "amount").await?, [PRICE - 100, 100]);
    Ok(())
}

/// The provider answers every request with this status, in Stripe's own words.
async fn is_an_outage_and_no_decline(status: u16, variable: &str) -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let refuse = async move || super::front::error(status, &[]);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(refuse)).into_future());
    let shop = Site::new().await?.set("SAGASHOP_PROVIDER_URL", url).spawn()?;
    for service in [ServiceName::Order, ServiceName::Inventory] {
        shop.shop.wait_for(service, "/readyz").await?;
    }
    until(|| async {
        let readiness = shop.guest(Method::GET, "/readyz").send().await?;
        Ok(readiness.status() == 503 && readiness.text().await?.contains(variable))
    })
    .await?;

    let order = one(&shop.product(1).await?, "pm_card_visa", Style::Choreography);
    let order = shop.place(&order, None, 0).await?;
    let history = format!("/api/orders/{}/history", order.id);
    until(|| async { Ok(shop.get::<Value>(&history).await?.to_string().contains(variable)) })
        .await?;
    assert_eq!(shop.order(order.id).await?.status, Status::Pending);
    assert!(shop.get::<Page<FailedMessage>>("/api/failed-messages").await?.items.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_wrong_key_is_an_outage_that_readiness_names() -> Result<()> {
    is_an_outage_and_no_decline(401, "SAGASHOP_PROVIDER_KEY").await
}

#[tokio::test]
async fn a_wrong_url_is_an_outage_that_readiness_names() -> Result<()> {
    is_an_outage_and_no_decline(404, "SAGASHOP_PROVIDER_URL").await
}
