//! The provider's own ledger, read through Stripe's list routes.

use std::collections::BTreeMap;
use std::future::ready;

use anyhow::{Context, Result};
use contracts::OrderId;
use contracts::api::Order;
use futures::{Stream, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::Client;

/// A PaymentIntent or a refund.
#[derive(Deserialize)]
pub struct Entry {
    pub id: String,
    pub amount: i64,
    pub status: String,
    pub created: i64,
    /// Of a refund.
    pub payment_intent: Option<String>,
    metadata: BTreeMap<String, String>,
}

impl Entry {
    pub fn order_id(&self) -> Option<OrderId> {
        self.metadata.get("order_id")?.parse().ok().map(OrderId)
    }

    pub fn succeeded(&self) -> bool {
        self.status == "succeeded"
    }
}

/// What the provider says has moved for one order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Takings {
    pub charges: u32,
    pub charged: i64,
    pub refunded: i64,
}

impl Takings {
    pub fn held(&self) -> i64 {
        self.charged - self.refunded
    }
}

impl Client {
    /// Newest first.
    pub fn ledger<'a>(&'a self, list: &'a str) -> impl Stream<Item = Result<Entry>> + 'a {
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Entry>,
            has_more: bool,
        }
        let pages =
            stream::try_unfold(Some(None), move |cursor: Option<Option<String>>| async move {
                let Some(after) = cursor else { return anyhow::Ok(None) };
                let request = self
                    .http
                    .get(format!("{}/v1/{list}", self.stack.provider_url))
                    .bearer_auth(&self.stack.provider_key);
                let request =
                    request.query(&[("limit", Some("100".to_owned())), ("starting_after", after)]);
                // A sandbox under a lab fault fails some reads too.
                let read = || async {
                    Ok(Some(
                        request
                            .try_clone()
                            .context("no body")?
                            .send()
                            .await?
                            .error_for_status()?
                            .json::<Page>()
                            .await?,
                    ))
                };
                let page = crate::eventually(std::time::Duration::from_secs(5), read)
                    .await
                    .context("cannot read the provider's ledger")?;
                let next =
                    page.data.last().filter(|_| page.has_more).map(|last| Some(last.id.clone()));
                Ok(Some((stream::iter(page.data.into_iter().map(Ok)), next)))
            });
        pages.try_flatten()
    }

    pub async fn takings(&self, order: &Order) -> Result<Takings> {
        let since = order.placed_at.timestamp() - 5;
        let succeeded = |list| {
            let recent =
                self.ledger(list).try_take_while(move |entry| ready(Ok(entry.created >= since)));
            recent
                .try_filter(|entry| ready(entry.succeeded() && entry.order_id() == Some(order.id)))
                .try_collect::<Vec<_>>()
        };
        let (charges, refunds) = (succeeded("payment_intents").await?, succeeded("refunds").await?);
        let sum = |entries: &[Entry]| entries.iter().map(|entry| entry.amount).sum();
        Ok(Takings {
            charges: charges.len() as u32,
            charged: sum(&charges),
            refunded: sum(&refunds),
        })
    }
}
