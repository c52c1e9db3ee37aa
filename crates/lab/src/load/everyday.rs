//! A shop on an ordinary day, for ever: browsing, buying, some declines and cancels, restocking.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use contracts::Style;
use contracts::api::{Listing, Page, Status};
use indicatif::ProgressBar;
use rand::seq::IndexedRandom;
use reqwest::Method;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::{item, new_order};
use crate::Client;

const SEARCHES: [&str; 6] = ["", "mug", "cafe", "note", "cotton", "poster"];
const MAX_VISITS: usize = 1000;
const LOW_STOCK: i64 = 3;

/// Keeps no record of its orders, so it can run for weeks. A visit that fails just ends.
pub async fn everyday(client: &Client, rate: f64, styles: &[Style], progress: &ProgressBar) {
    let room = Arc::new(Semaphore::new(MAX_VISITS));
    loop {
        // Customers arrive independently of each other.
        tokio::time::sleep(Duration::from_secs_f64(-(1. - rand::random::<f64>()).ln() / rate))
            .await;
        let Ok(permit) = room.clone().try_acquire_owned() else { continue };
        let (client, progress) = (client.clone(), progress.clone());
        let style = styles.choose(&mut rand::rng()).copied().unwrap_or_default();
        tokio::spawn(async move {
            match visit(&client, style).await {
                Ok(status) => progress.set_message(format!(
                    "{} orders; the last was {status}",
                    progress.position() + 1
                )),
                Err(error) => return progress.set_message(format!("{error:#}")),
            }
            progress.inc(1);
            drop(permit);
        });
    }
}

async fn visit(client: &Client, style: Style) -> Result<Status> {
    let query = SEARCHES[rand::random_range(0..SEARCHES.len())];
    let browse = |query| {
        client.answer::<Page<Listing>>(
            client.guest(Method::GET, "/api/products").query(&[("q", query), ("limit", "8")]),
        )
    };
    let shelf = [browse(query).await?.items, browse("").await?.items].concat();
    let basket: Vec<_> = shelf.sample(&mut rand::rng(), rand::random_range(1..=3)).collect();
    basket.first().context("the catalogue is empty")?;

    let card = match rand::random_range(0..100) {
        0..6 => "pm_card_visa_chargeDeclined",
        6..8 => "pm_card_visa_chargeDeclinedInsufficientFunds",
        8 => "pm_sandbox_lost_response",
        _ => "pm_card_visa",
    };
    let changes_their_mind = rand::random_bool(0.04);
    let items =
        basket.iter().map(|listing| item(listing.sku.clone(), rand::random_range(1..=2))).collect();
    let mut order = client
        .place(&new_order(items, card, style, None), None, if changes_their_mind { 0 } else { 10 })
        .await?;
    if changes_their_mind {
        order = client.cancel(order.id).await.unwrap_or(order);
    }
    for listing in basket.iter().filter(|listing| listing.available < LOW_STOCK) {
        client.receive(&listing.sku, 200, &Uuid::new_v4().to_string()).await?;
    }
    Ok(order.status)
}
