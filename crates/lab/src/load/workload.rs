//! Which orders to place. The same seed and number always give the same order.

use anyhow::Result;
use contracts::api::{NewItem, NewOrder};
use contracts::{DeadlineSeconds, Quantity, Sku, Style};
use futures::{StreamExt, TryStreamExt, stream};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use crate::Client;

const AWKWARD_CARDS: [&str; 5] = [
    "pm_sandbox_slow",
    "pm_sandbox_lost_response",
    "pm_sandbox_flaky",
    "pm_sandbox_processing",
    "pm_sandbox_refund_pending",
];
const PLENTY: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Mix {
    /// Every card is good.
    Happy,
    /// One card in ten is declined.
    Standard,
    /// Also awkward cards, short deadlines, cancels, double submits and a product that runs out.
    Rough,
}

#[derive(Clone)]
pub struct Workload {
    pub styles: Vec<Style>,
    pub mix: Mix,
    pub skus: u32,
    /// The share of lines, from 0 to 1, that go to one hot SKU.
    pub skew: f64,
    pub seed: u64,
}

/// One customer's behaviour.
pub struct Visit {
    pub order: NewOrder,
    pub cancels: bool,
    pub submits_twice: bool,
}

impl Workload {
    pub async fn stock(&self, client: &Client) -> Result<()> {
        let stock = async |number: u32| {
            let sku = sku(number);
            client
                .put_product(
                    &sku,
                    &format!("Load test product {number}"),
                    100 + i64::from(number % 50) * 10,
                    false,
                )
                .await?;
            // Product 0 is the one that runs out. The others' key tops them up once only.
            let (units, key) = if number == 0 {
                (20, uuid::Uuid::new_v4().to_string())
            } else {
                (PLENTY, format!("load {sku}"))
            };
            client.receive(&sku, units, &key).await.map(drop)
        };
        stream::iter(0..=self.skus).map(stock).buffer_unordered(16).try_collect().await
    }

    pub fn visit(&self, number: u64) -> Visit {
        let mut random = SmallRng::seed_from_u64(self.seed.rotate_left(32) ^ number);
        let mut rarely = |chance: f64| random.random_bool(chance) && self.mix == Mix::Rough;
        let [is_awkward, is_hurried, wants_the_scarce, cancels, submits_twice] =
            [0.1, 0.1, 0.05, 0.05, 0.05].map(&mut rarely);

        let line = |random: &mut SmallRng| {
            let number =
                if random.random_bool(self.skew) { 1 } else { random.random_range(1..=self.skus) };
            item(sku(number), random.random_range(1..=3))
        };
        let mut items: Vec<_> =
            (0..random.random_range(1..=3)).map(|_| line(&mut random)).collect();
        items.extend(wants_the_scarce.then(|| item(sku(0), 1)));
        let card = match self.mix {
            _ if is_awkward => AWKWARD_CARDS[random.random_range(0..AWKWARD_CARDS.len())],
            Mix::Standard | Mix::Rough if random.random_bool(0.1) => "pm_card_visa_chargeDeclined",
            _ => "pm_card_visa",
        };
        let deadline = (self.mix == Mix::Rough).then_some(if is_hurried { 1 } else { 8 });
        let saga = self.styles.choose(&mut random).copied().unwrap_or_default();
        Visit { order: new_order(items, card, saga, deadline), cancels, submits_twice }
    }

    /// An order that nothing but a fault can keep from being confirmed.
    pub fn probe(saga: Style) -> NewOrder {
        new_order(vec![item(sku(1), 1)], "pm_card_visa", saga, Some(8))
    }
}

fn sku(number: u32) -> Sku {
    format!("ZZ-LOAD-{number:04}").parse().expect("a valid SKU")
}

pub fn item(sku: Sku, quantity: i64) -> NewItem {
    NewItem { sku, quantity: Quantity::new(quantity).expect("a valid quantity") }
}

pub fn new_order(
    items: Vec<NewItem>,
    card: &str,
    saga: Style,
    deadline_seconds: Option<i64>,
) -> NewOrder {
    NewOrder {
        items,
        payment_method: card.parse().expect("a valid token"),
        saga: Some(saga),
        deadline_seconds: deadline_seconds.and_then(DeadlineSeconds::new),
        expected_total: None,
    }
}
