//! The sandbox keeps Stripe's promises, so that what passes against it means something.

use anyhow::{Context, Result};
use contracts::ServiceName;
use futures::TryStreamExt;
use futures::future::try_join_all;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{get, listed, request};
use crate::harness::TestShop;

fn charge(shop: &TestShop, card: &str, amount: &str, key: &str) -> RequestBuilder {
    let form =
        [("amount", amount), ("currency", "usd"), ("payment_method", card), ("confirm", "true")];
    request(shop, Method::POST, "payment_intents").header("idempotency-key", key).form(&form)
}

/// The status, whether it was replayed, and the body.
async fn send(request: RequestBuilder) -> Result<(u16, bool, Value)> {
    let answer = request.send().await?;
    let replayed = answer.headers().contains_key("idempotent-replayed");
    Ok((answer.status().as_u16(), replayed, answer.json().await?))
}

#[tokio::test]
async fn a_key_does_its_work_once_and_replays_its_first_answer() -> Result<()> {
    let shop = TestShop::start().await?;

    let at_once = (0..20).map(|_| send(charge(&shop, "pm_card_visa", "500", "one")));
    let answers = try_join_all(at_once).await?;
    assert!(answers.iter().all(|(status, _, body)| (*status, body) == (200, &answers[0].2)));
    assert_eq!(answers.iter().filter(|(_, replayed, _)| !replayed).count(), 1);

    let (status, _, body) = send(charge(&shop, "pm_card_visa", "600", "one")).await?;
    assert_eq!((status, &body["error"]["type"]), (400, &"idempotency_error".into()));
    assert_eq!(listed(&shop, "payment_intents", "amount_received").await?, [500]);

    // A 500 is stored under its key. A 429 is not.
    send(charge(&shop, "pm_sandbox_flaky", "500", "two")).await?;
    let (status, replayed, _) = send(charge(&shop, "pm_sandbox_flaky", "500", "two")).await?;
    assert_eq!((status, replayed), (500, true));
    let ids = listed(&shop, "payment_intents", "id").await?;
    let confirm = format!("payment_intents/{}/confirm", ids[0].as_str().context("no id")?);
    for expected in [429, 200] {
        let again = request(&shop, Method::POST, &confirm).header("idempotency-key", "three");
        assert_eq!(send(again).await?.0, expected);
    }
    Ok(())
}

#[tokio::test]
async fn pages_hold_every_intent_once_and_newest_first() -> Result<()> {
    let shop = TestShop::start().await?;
    let amounts: Vec<i64> = (100..210).collect();
    for amount in amounts.iter().map(i64::to_string) {
        send(charge(&shop, "pm_card_visa", &amount, &amount)).await?;
    }

    let all: Vec<_> = shop.ledger("payment_intents").map_ok(|it| it.amount).try_collect().await?;
    assert!(all.iter().eq(amounts.iter().rev()), "{all:?}");

    let first = get(&shop, "payment_intents").await?;
    let tenth = first["data"][9]["id"].as_str().context("a page holds 10 by default")?;
    let rest = get(&shop, &format!("payment_intents?limit=100&starting_after={tenth}")).await?;
    assert_eq!((&first["has_more"], &rest["has_more"]), (&true.into(), &false.into()));
    assert_eq!(send(request(&shop, Method::GET, "payment_intents?limit=101")).await?.0, 400);
    Ok(())
}

#[tokio::test]
async fn a_charge_whose_answer_was_dropped_outlives_kill_9_with_its_key() -> Result<()> {
    let shop = TestShop::start().await?;
    let attempt = || charge(&shop, "pm_sandbox_lost_response", "500", "one");

    let dropped = attempt().send().await.err().context("the connection was not dropped")?;
    assert!(!dropped.is_connect());
    shop.process(ServiceName::Provider).kill().await;
    shop.process(ServiceName::Provider).start();
    shop.shop.wait_for(ServiceName::Provider, "/readyz").await?;

    assert_eq!(listed(&shop, "payment_intents", "amount_received").await?, [500]);
    let (status, replayed, intent) = send(attempt()).await?;
    assert_eq!((status, replayed), (200, true));
    assert_eq!(listed(&shop, "payment_intents", "id").await?, [intent["id"].clone()]);
    Ok(())
}
