//! The sandbox provider, and payment's conduct when a provider misbehaves.

mod front;
mod payment;
mod sandbox;

use std::sync::LazyLock;

use anyhow::{Context, Result};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::harness::TestShop;

/// It keeps no connections, because each belongs to the runtime of one test.
static HTTP: LazyLock<Client> =
    LazyLock::new(|| Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap());

/// A request to the shop's provider, with the right key.
fn request(shop: &TestShop, method: Method, path: &str) -> RequestBuilder {
    let url = format!("{}/v1/{path}", shop.stack.provider_url);
    HTTP.request(method, url).bearer_auth(&shop.stack.provider_key)
}

async fn get(shop: &TestShop, path: &str) -> Result<Value> {
    shop.answer(request(shop, Method::GET, path)).await
}

/// One field of each object on the first page of a list, newest first.
async fn listed(shop: &TestShop, path: &str, field: &str) -> Result<Vec<Value>> {
    let page = get(shop, path).await?;
    Ok(page["data"].as_array().context("no list")?.iter().map(|it| it[field].clone()).collect())
}
