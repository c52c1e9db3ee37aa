//! What a scenario plays on: a product of its own, and the record of what happened.

use anyhow::Result;
use contracts::api::{NewOrder, Order, Stock};
use contracts::{Fault, Reason, ServiceName, Sku, Style};
use uuid::Uuid;

use super::Act;
use crate::Client;
use crate::load::{item, new_order};
use crate::story::Story;

pub const PRICE: i64 = 1200;
pub const IN_STOCK: i64 = 5;
const NAME: &str = "Demo mug";

/// How an order should end.
pub struct Ending {
    pub reason: Option<Reason>,
    pub charges: u32,
    pub money_held: i64,
}

pub struct Stage<'a> {
    pub client: &'a Client,
    pub style: Style,
    sku: Sku,
    stock: Stock,
    paused: Option<Fault>,
    acts: Vec<Act>,
    failures: Vec<String>,
}

impl<'a> Stage<'a> {
    pub async fn set(client: &'a Client, style: Style) -> Result<Self> {
        let sku: Sku =
            format!("DEMO-{:08X}", rand::random::<u32>()).parse().map_err(anyhow::Error::msg)?;
        client.put_product(&sku, NAME, PRICE, false).await?;
        let stock = client.receive(&sku, IN_STOCK, &Uuid::new_v4().to_string()).await?;
        Ok(Self { client, style, sku, stock, paused: None, acts: Vec::new(), failures: Vec::new() })
    }

    pub fn order(
        &self,
        quantity: i64,
        card: &str,
        style: Style,
        deadline_seconds: Option<i64>,
    ) -> NewOrder {
        new_order(vec![item(self.sku.clone(), quantity)], card, style, deadline_seconds)
    }

    pub async fn place(
        &self,
        quantity: i64,
        card: &str,
        style: Style,
        deadline_seconds: Option<i64>,
    ) -> Result<Order> {
        self.client.place(&self.order(quantity, card, style, deadline_seconds), None, 0).await
    }

    pub async fn pause(&mut self, service: ServiceName) -> Result<()> {
        self.client
            .start_fault(self.paused.insert(Fault::PausedConsumer { service }))
            .await
            .map(drop)
    }

    pub async fn resume(&mut self) -> Result<()> {
        match self.paused.take() {
            Some(fault) => self.client.stop_fault(&fault).await,
            None => Ok(()),
        }
    }

    /// Follows an order to its end, and checks that end.
    pub async fn act(
        &mut self,
        narration: &str,
        order: &Order,
        ending: Ending,
        moral: &str,
    ) -> Result<()> {
        let story = Story::of(self.client, order).await?;
        let (stock_after, money) =
            (self.client.stock(&self.sku).await?, self.client.takings(order).await?);
        let stock_before = std::mem::replace(&mut self.stock, stock_after.clone());
        let units = if ending.reason.is_none() { order.items[0].quantity.get() } else { 0 };

        self.expect("the reason", story.order.reason, ending.reason);
        self.expect("the settlement", story.order.settlement, contracts::api::Settlement::Done);
        self.expect("the units sold", stock_after.sold - stock_before.sold, units);
        self.expect("the units reserved", stock_after.reserved, 0);
        self.expect("the money held", money.held(), ending.money_held);
        // In parallel, a charge races the refusal of the stock, and may or may not be made.
        if order.saga != Style::Parallel || ending.reason != Some(Reason::OutOfStock) {
            self.expect("the number of charges", money.charges, ending.charges);
        }
        self.acts.push(Act {
            narration: narration.to_owned(),
            story,
            stock_before,
            stock_after,
            money,
            moral: moral.to_owned(),
        });
        Ok(())
    }

    pub fn expect<T: PartialEq + std::fmt::Debug>(&mut self, what: &str, found: T, expected: T) {
        if found != expected {
            self.failures.push(format!("{what} is {found:?}, and should be {expected:?}"));
        }
    }

    /// Leaves the shop as it was found.
    pub async fn strike(mut self) -> Result<(Vec<Act>, Vec<String>)> {
        self.resume().await?;
        self.client.put_product(&self.sku, NAME, PRICE, true).await?;
        Ok((self.acts, self.failures))
    }
}
