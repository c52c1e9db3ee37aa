//! Traces, read back from Jaeger.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;
use contracts::api::Order;
use contracts::{ServiceName, Style};
use futures::future::try_join_all;
use lab::eventually;
use lab::load::{item, new_order};
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::harness::{Site, TestShop, one};

/// What the product promises, from the order being settled.
const IN_JAEGER_WITHIN: Duration = Duration::from_secs(5);

/// Waits until the trace is connected and has these spans, named as "service: span".
async fn trace_with(shop: &TestShop, order: &Order, wanted: &[&str]) -> Result<Value> {
    let url = format!("{}/api/traces/{}", shop.stack.jaeger_url, order.trace_id.as_ref().unwrap());
    eventually(IN_JAEGER_WITHIN, || async {
        let trace =
            reqwest::get(&url).await?.error_for_status()?.json::<Value>().await?["data"][0].take();
        let spans = trace["spans"].as_array().unwrap();
        let service = |span: &Value| {
            trace["processes"][span["processID"].as_str().unwrap()]["serviceName"].as_str().unwrap()
        };
        let names: BTreeSet<_> = spans
            .iter()
            .map(|span| format!("{}: {}", service(span), span["operationName"].as_str().unwrap()))
            .collect();
        let ids: HashSet<_> = spans.iter().map(|span| &span["spanID"]).collect();
        let roots =
            spans.iter().filter(|span| !ids.contains(&span["references"][0]["spanID"])).count();
        anyhow::ensure!(roots == 1, "{roots} spans have no parent");
        anyhow::ensure!(
            wanted.iter().all(|name| names.contains(*name)),
            "the spans are {names:#?}"
        );
        Ok(Some(trace))
    })
    .await
}

#[tokio::test]
async fn a_confirmed_order_is_one_connected_trace() -> Result<()> {
    let shop = TestShop::start().await?;
    if shop.lacks_jaeger() {
        return Ok(());
    }
    let order =
        shop.buy(&one(&shop.product(1).await?, "pm_card_visa", Style::Choreography)).await?;
    let saga = [
        "web: POST /api/orders",
        "order: PlaceOrder",
        "order: send OrderPlaced",
        "inventory: process OrderPlaced",
        "payment: process StockReserved",
        "payment: ConfirmIntent",
        "provider: POST /v1/payment_intents/{id}/confirm",
        "order: process PaymentSucceeded",
        "inventory: process OrderConfirmed",
        "order: process StockCommitted",
    ];
    let trace = trace_with(&shop, &order, &saga).await?;
    let mut tags =
        trace["spans"].as_array().unwrap().iter().flat_map(|span| span["tags"].as_array().unwrap());
    assert!(tags.any(|tag| tag["key"] == "order.id" && tag["value"] == order.id.to_string()));
    Ok(())
}

#[tokio::test]
async fn a_trace_goes_on_through_a_timer_a_retry_a_cancel_and_their_compensations() -> Result<()> {
    let shop = TestShop::start().await?;
    if shop.lacks_jaeger() {
        return Ok(());
    }
    let sku = shop.product(3).await?;
    let flaky = shop.buy(&one(&sku, "pm_sandbox_flaky", Style::Parallel)).await?;
    trace_with(
        &shop,
        &flaky,
        &["orchestrator: send ConfirmOrder", "order: process StockCommitted"],
    )
    .await?;

    let late = shop
        .buy(&new_order(
            vec![item(sku.clone(), 1)],
            "pm_sandbox_slow",
            Style::Orchestration,
            Some(2),
        ))
        .await?;
    let undone = [
        "order: Deadline",
        "inventory: process ReleaseStock",
        "provider: POST /v1/refunds",
        "order: process PaymentReversed",
    ];
    trace_with(&shop, &late, &undone).await?;

    let cancelled = shop.place(&one(&sku, "pm_sandbox_slow", Style::Choreography), None, 0).await?;
    shop.settled(&shop.cancel(cancelled.id).await?).await?;
    trace_with(
        &shop,
        &cancelled,
        &[
            "order: CustomerCancels",
            "order: process StockReleased",
            "order: process PaymentReversed",
        ],
    )
    .await?;
    Ok(())
}

#[tokio::test]
async fn payment_methods_and_tokens_stay_out_of_logs_traces_and_histories() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(2).await?;
    let mut seen = String::new();
    for (card, style) in
        [("pm_sandbox_flaky", Style::Orchestration), ("pm_secret_of_mine", Style::Choreography)]
    {
        let order = shop.buy(&one(&sku, card, style)).await?;
        if !shop.lacks_jaeger() {
            seen += &trace_with(
                &shop,
                &order,
                &["payment: OpenIntent", "provider: POST /v1/payment_intents"],
            )
            .await?
            .to_string();
        }
        seen += &serde_json::to_string(&(shop.history(order.id).await?, order))?;
    }
    for service in ServiceName::iter() {
        seen += &shop.log(service)?;
    }
    assert!(seen.contains("ChargePayment"));
    for secret in [
        "pm_sandbox_flaky",
        "pm_secret_of_mine",
        &shop.stack.operator_token,
        &shop.stack.provider_key,
    ] {
        assert!(!seen.contains(secret), "{secret}");
    }
    Ok(())
}

#[tokio::test]
async fn orders_past_the_rate_are_not_traced() -> Result<()> {
    let shop = Site::new().await?.set("SAGASHOP_TRACES_PER_SECOND", 2).start().await?;
    if shop.lacks_jaeger() {
        return Ok(());
    }
    let request = one(&shop.product(100).await?, "pm_card_visa", Style::Choreography);
    let orders = try_join_all((0..100).map(|_| shop.place(&request, None, 0))).await?;
    let traced = orders.iter().filter(|order| order.trace_id.is_some()).count();
    assert!((2..50).contains(&traced), "{traced}");
    assert!(orders.iter().all(|order| order.trace_id.is_some() == order.links.trace.is_some()));
    Ok(())
}
