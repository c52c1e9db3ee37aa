//! Edits that cannot overwrite each other, retirement, and prices that change under a customer.

use anyhow::Result;
use contracts::api::{NewOrder, Status};
use contracts::{Money, Product, Style};
use futures::future::try_join_all;
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::{GOOD_CARD, listed, search, status};
use crate::harness::{PRICE, TestShop, one, until};

#[tokio::test]
async fn of_editors_who_read_the_same_revision_only_one_saves() -> Result<()> {
    let shop = TestShop::start().await?;
    let save = |path: &str, header: &str, tag: &str, price: i64| {
        let request = shop.operator(Method::PUT, path).header(header, tag);
        status(request.json(&json!({"name": "Mug", "price": price})))
    };
    let read = shop.guest(Method::GET, "/api/products/MUG").send().await?;
    let etag = read.headers()["etag"].to_str()?;

    let saves = (100..106).map(|price| save("/api/products/MUG", "if-match", etag, price));
    let answers = try_join_all(saves).await?;
    let refused = answers.iter().filter(|answer| **answer == StatusCode::PRECONDITION_FAILED);
    assert_eq!(refused.count(), 5, "{answers:?}");
    let winner = answers.iter().position(StatusCode::is_success).map(|index| 100 + index as i64);
    assert_eq!(Some(shop.get::<Product>("/api/products/MUG").await?.price.get()), winner);

    assert_eq!(save("/api/products/MUG", "if-none-match", "*", 1).await?, 412);
    assert_eq!(save("/api/products/NEW", "if-match", "*", 1).await?, 412);
    assert_eq!(save("/api/products/NEW", "if-none-match", "*", 1).await?, 200);
    Ok(())
}

#[tokio::test]
async fn a_retired_product_is_kept_but_cannot_be_found_or_ordered() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(5).await?;
    let path = format!("/api/products/{sku}");
    listed(&shop, sku.as_str(), |_| true).await?;

    shop.put_product(&sku, "Retired", PRICE, true).await?;
    until(|| async { Ok(search(&shop, sku.as_str()).await?.is_empty()) }).await?;
    let order = one(&sku, GOOD_CARD, Style::Choreography);
    assert_eq!(status(shop.guest(Method::POST, "/api/orders").json(&order)).await?, 422);
    assert_eq!(status(shop.operator(Method::DELETE, &path)).await?, 405);
    assert!(shop.get::<Product>(&path).await?.retired);

    shop.put_product(&sku, "Back", PRICE, false).await?;
    listed(&shop, sku.as_str(), |listing| listing.name == "Back").await
}

#[tokio::test]
async fn an_order_is_refused_when_the_total_is_not_what_the_customer_saw() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(5).await?;
    let order =
        NewOrder { expected_total: Money::new(PRICE), ..one(&sku, GOOD_CARD, Style::Choreography) };
    let first = shop.place(&order, Some("first"), 30).await?;
    assert_eq!(first.status, Status::Confirmed);

    shop.put_product(&sku, "Dearer", PRICE + 1, false).await?;
    let refusal = shop.place(&order, None, 0).await.unwrap_err().to_string();
    assert!(refusal.starts_with("422") && refusal.contains("expected_total"), "{refusal}");
    assert_eq!(shop.place(&order, Some("first"), 0).await?.id, first.id);
    assert_eq!(shop.stock(&sku).await?.available, 4);
    Ok(())
}
