//! The catalogue, the pages and the generated API descriptions. `tests/browser` drives the scripts.

mod access;
mod catalogue;
mod operations;
mod pages;
mod products;
mod specs;

use anyhow::{Context, Result};
use contracts::api::{Listing, Page};
use reqwest::{Method, RequestBuilder, StatusCode};

use crate::harness::{TestShop, until};

const GOOD_CARD: &str = "pm_card_visa";
const DECLINED_CARD: &str = "pm_card_visa_chargeDeclined";

async fn status(request: RequestBuilder) -> Result<StatusCode> {
    Ok(request.send().await?.status())
}

/// What a guest gets. For a feed, all of it.
async fn text(shop: &TestShop, path: &str) -> Result<String> {
    Ok(shop.guest(Method::GET, path).send().await?.error_for_status()?.text().await?)
}

/// Reads one of the operator's feeds until it has said this, and returns all that it said.
async fn feed_until(shop: &TestShop, path: &str, wanted: &str) -> Result<String> {
    let (mut feed, mut said) = (shop.operator(Method::GET, path).send().await?, Vec::new());
    while !String::from_utf8_lossy(&said).contains(wanted) {
        let chunk = feed.chunk().await.with_context(|| format!("{path} never said {wanted}"))?;
        said.extend(chunk.context("the feed ended")?);
    }
    Ok(String::from_utf8_lossy(&said).into_owned())
}

async fn search(shop: &TestShop, query: &str) -> Result<Vec<Listing>> {
    let request = shop.guest(Method::GET, "/api/products").query(&[("q", query)]);
    Ok(shop.answer::<Page<_>>(request).await?.items)
}

/// Waits until a search finds one product, of which the check holds.
async fn listed(shop: &TestShop, query: &str, check: impl Fn(&Listing) -> bool) -> Result<()> {
    until(|| async { Ok(matches!(&search(shop, query).await?[..], [only] if check(only))) })
        .await
        .with_context(|| format!("searching for {query}"))
}
