//! Every way that a checkout can end, in every style.

use anyhow::Result;
use contracts::Reason::*;
use contracts::api::{Order, Settlement, Status};
use contracts::{Fault, Reason, ServiceName, Style};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use lab::load::{item, new_order};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use crate::harness::{PRICE, TestShop, one, unique, until};

const IN_STOCK: i64 = 5;

struct Case {
    name: &'static str,
    card: &'static str,
    /// Of two products.
    quantities: [i64; 2],
    deadline_seconds: Option<i64>,
    cancels_once_charged: bool,
    reason: Option<Reason>,
    charges: u32,
}

const BUYS: Case = Case {
    name: "",
    card: "pm_card_visa",
    quantities: [2, 1],
    deadline_seconds: None,
    cancels_once_charged: false,
    reason: None,
    charges: 1,
};
const DECLINED: Case = Case { reason: Some(PaymentDeclined), charges: 0, ..BUYS };
const LATE: Case = Case { deadline_seconds: Some(2), reason: Some(DeadlinePassed), ..BUYS };

#[rustfmt::skip]
const CASES: [Case; 14] = [
    Case { name: "a good card", ..BUYS },
    Case { name: "the last units", quantities: [IN_STOCK, IN_STOCK], ..BUYS },
    Case { name: "a slow card within the deadline", card: "pm_sandbox_slow", ..BUYS },
    Case { name: "a lost response", card: "pm_sandbox_lost_response", ..BUYS },
    Case { name: "a 500, then a 429", card: "pm_sandbox_flaky", ..BUYS },
    Case { name: "a charge that is processing", card: "pm_sandbox_processing", ..BUYS },
    Case { name: "one line of two is short", quantities: [1, IN_STOCK + 1], reason: Some(OutOfStock), charges: 0, ..BUYS },
    Case { name: "a declined card", card: "pm_card_visa_chargeDeclined", ..DECLINED },
    Case { name: "insufficient funds", card: "pm_card_visa_chargeDeclinedInsufficientFunds", ..DECLINED },
    Case { name: "an unknown method", card: "pm_nobody_knows", ..DECLINED },
    Case { name: "a card that needs a challenge", card: "pm_card_authenticationRequired", ..DECLINED },
    Case { name: "a charge after the deadline", card: "pm_sandbox_slow", ..LATE },
    Case { name: "a refund that is pending", card: "pm_sandbox_refund_pending", ..LATE },
    Case { name: "a cancel during the charge", card: "pm_sandbox_slow", cancels_once_charged: true, reason: Some(CustomerRequest), ..BUYS },
];

async fn check(shop: &TestShop, case: &Case, style: Style) -> Result<()> {
    let skus = [shop.product(IN_STOCK).await?, shop.product(IN_STOCK).await?];
    let items = skus
        .iter()
        .zip(case.quantities)
        .map(|(sku, quantity)| item(sku.clone(), quantity))
        .collect();
    let placed =
        shop.place(&new_order(items, case.card, style, case.deadline_seconds), None, 0).await?;
    if case.cancels_once_charged {
        until(|| async { Ok(shop.takings(&placed).await?.charges == 1) }).await?;
        shop.cancel(placed.id).await?;
    }
    let order = shop.settled(&placed).await?;

    let (name, bought) = (case.name, i64::from(case.reason.is_none()));
    let status = if case.reason.is_none() { Status::Confirmed } else { Status::Cancelled };
    assert_eq!(
        (order.status, order.reason, order.settlement),
        (status, case.reason, Settlement::Done),
        "{name}"
    );
    for (sku, quantity) in skus.iter().zip(case.quantities) {
        let stock = shop.stock(sku).await?;
        assert_eq!(
            (stock.available, stock.reserved, stock.sold),
            (IN_STOCK - bought * quantity, 0, bought * quantity),
            "{name}"
        );
    }
    let takings = shop.takings(&order).await?;
    assert_eq!(takings.held(), bought * PRICE * case.quantities.iter().sum::<i64>(), "{name}");
    // In parallel, the charge races the refusal of the stock.
    if (style, case.reason) != (Style::Parallel, Some(OutOfStock)) {
        assert_eq!(takings.charges, case.charges, "{name}");
    }
    Ok(())
}

async fn every_case_ends_settled(style: Style) -> Result<()> {
    let shop = TestShop::start().await?;
    // The first order opens connections and plans queries, which would eat into a 2 s deadline.
    check(&shop, &CASES[0], style).await?;
    try_join_all(CASES.iter().map(|case| check(&shop, case, style))).await?;
    one_key_sent_fifty_times_at_once_makes_one_order(&shop, style).await?;
    a_thousand_buyers_of_a_hundred_units_buy_exactly_a_hundred(&shop, style).await?;
    shop.assert_sound().await
}

async fn one_key_sent_fifty_times_at_once_makes_one_order(
    shop: &TestShop,
    style: Style,
) -> Result<()> {
    let (sku, key) = (shop.product(100).await?, unique());
    let request = one(&sku, "pm_card_visa", style);
    let orders = try_join_all((0..50).map(|_| shop.place(&request, Some(&key), 0))).await?;
    assert!(orders.iter().all(|order| order.id == orders[0].id));
    shop.settled(&orders[0]).await?;
    assert_eq!((shop.stock(&sku).await?.sold, shop.takings(&orders[0]).await?.charges), (1, 1));
    Ok(())
}

async fn a_thousand_buyers_of_a_hundred_units_buy_exactly_a_hundred(
    shop: &TestShop,
    style: Style,
) -> Result<()> {
    let sku = shop.product(100).await?;
    let request = one(&sku, "pm_card_visa", style);
    let orders: Vec<Order> = stream::iter(0..1000)
        .map(|_| shop.place(&request, None, 25))
        .buffer_unordered(200)
        .try_collect()
        .await?;
    let count = |reason| {
        orders
            .iter()
            .filter(|order| order.status != Status::Pending && order.reason == reason)
            .count()
    };
    assert_eq!((count(None), count(Some(OutOfStock))), (100, 900));
    shop.all_settled(crate::harness::PATIENCE).await?;
    let stock = shop.stock(&sku).await?;
    assert_eq!((stock.available, stock.reserved, stock.sold), (0, 0, 100));
    Ok(())
}

#[tokio::test]
async fn every_case_ends_settled_in_choreography() -> Result<()> {
    every_case_ends_settled(Style::Choreography).await
}

#[tokio::test]
async fn every_case_ends_settled_in_orchestration() -> Result<()> {
    every_case_ends_settled(Style::Orchestration).await
}

#[tokio::test]
async fn every_case_ends_settled_in_parallel() -> Result<()> {
    every_case_ends_settled(Style::Parallel).await
}

#[tokio::test]
async fn parallel_refunds_a_charge_when_the_stock_was_refused() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let (sku, pause) =
        (shop.product(1).await?, Fault::PausedConsumer { service: ServiceName::Inventory });
    shop.start_fault(&pause).await?;
    let order = shop
        .place(&new_order(vec![item(sku, 2)], "pm_card_visa", Style::Parallel, None), None, 0)
        .await?;
    until(|| async {
        Ok(shop.history(order.id).await?.orchestrator.as_deref() == Some("awaiting_stock"))
    })
    .await?;
    shop.stop_fault(&pause).await?;

    assert_eq!(shop.settled(&order).await?.reason, Some(OutOfStock));
    let takings = shop.takings(&order).await?;
    assert_eq!((takings.charged, takings.refunded), (2 * PRICE, 2 * PRICE));
    Ok(())
}

#[tokio::test]
async fn a_cancel_can_be_repeated_and_is_refused_once_confirmed() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(2).await?;
    let pending = shop.place(&one(&sku, "pm_sandbox_slow", Style::Choreography), None, 0).await?;
    for _ in 0..2 {
        assert_eq!(shop.cancel(pending.id).await?.reason, Some(CustomerRequest));
    }
    let confirmed = shop.buy(&one(&sku, "pm_card_visa", Style::Choreography)).await?;
    let refusal =
        shop.guest(Method::POST, &format!("/api/orders/{}/cancel", confirmed.id)).send().await?;
    assert_eq!(refusal.status(), StatusCode::CONFLICT);
    shop.assert_sound().await
}

#[tokio::test]
async fn a_prepaid_card_pays_until_it_is_short_and_gets_refunds_back() -> Result<()> {
    let shop = TestShop::start().await?;
    let sandbox = |method, path: &str| {
        reqwest::Client::new()
            .request(method, format!("{}/sandbox/cards{path}", shop.stack.provider_url))
            .bearer_auth(&shop.stack.provider_key)
    };
    let card: Value =
        sandbox(Method::POST, "").form(&[("balance", 2 * PRICE + 1)]).send().await?.json().await?;
    let (card, sku) = (card["id"].as_str().unwrap(), shop.product(1).await?);

    let short_of_stock =
        shop.buy(&new_order(vec![item(sku.clone(), 2)], card, Style::Parallel, None)).await?;
    assert_eq!(short_of_stock.reason, Some(OutOfStock));
    shop.receive(&sku, 10, &unique()).await?;
    let request = one(&sku, card, Style::Choreography);
    let orders = try_join_all((0..5).map(|_| shop.buy(&request))).await?;

    assert_eq!(orders.iter().filter(|order| order.status == Status::Confirmed).count(), 2);
    let card: Value = sandbox(Method::GET, &format!("/{card}")).send().await?.json().await?;
    assert_eq!(card["balance"], 1);
    shop.assert_sound().await
}
