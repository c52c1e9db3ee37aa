//! What the order service says, kept in a few dozen bytes for each order.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use contracts::api::{Order, Settlement, Status};
use contracts::{OrderId, Quantity, Sku, Style};
use futures::TryStreamExt;

use super::Guarantee::*;
use super::{Guarantee, Report, Told};
use crate::Client;

/// How long after its deadline an order may still be undecided, or unsettled, before it is stuck.
const TO_DECIDE: TimeDelta = TimeDelta::minutes(1);
const TO_SETTLE: TimeDelta = TimeDelta::minutes(15);

pub struct Fact {
    pub id: OrderId,
    pub status: Status,
    pub settled: bool,
    in_flight: bool,
    pub is_saga: bool,
    pub total: i64,
    pub lines: u64,
    key: u64,
    // Filled in from the other services.
    pub has_reservation: bool,
    pub has_payment: bool,
    pub charges: u8,
}

impl Fact {
    /// The guarantee that says what this order must hold.
    pub fn guarantee(&self) -> Guarantee {
        if self.status == Status::Confirmed {
            ConfirmedIsPaidAndSold
        } else {
            CancelledHoldsNothing
        }
    }
}

pub struct Orders {
    /// Sorted by id.
    facts: Vec<Fact>,
    /// Orders that others know and the list did not have, with what is held for each.
    strangers: BTreeMap<OrderId, &'static str>,
}

impl Orders {
    pub async fn read(client: &Client, report: &mut Report) -> Result<Self> {
        let mut facts = Vec::new();
        let mut orders = pin!(client.list::<Order>("/api/orders"));
        while let Some(order) = orders.try_next().await? {
            check_alone(&order, report);
            facts.push(Fact {
                id: order.id,
                status: order.status,
                settled: order.settlement == Settlement::Done && order.status != Status::Pending,
                in_flight: order.settlement == Settlement::Pending,
                is_saga: order.saga != Style::Naive,
                total: order.total.get(),
                lines: digest_lines(order.items.iter().map(|item| (&item.sku, item.quantity))),
                key: digest(order.idempotency_key.unwrap_or_default()),
                has_reservation: false,
                has_payment: false,
                charges: 0,
            });
        }
        facts.sort_unstable_by_key(|fact| (fact.key, fact.id));
        for [first, second] in
            facts.array_windows().filter(|[first, second]| first.key == second.key)
        {
            report.violation(
                OneKeyOneOrder,
                second.id,
                format!("has the idempotency key of {}", first.id),
            );
        }
        facts.sort_unstable_by_key(|fact| fact.id);
        Ok(Self { facts, strangers: BTreeMap::new() })
    }

    pub fn check_against(&self, told: &Told, report: &mut Report) {
        for &(id, status) in &told.orders {
            let fact = self.position(id).map(|index| &self.facts[index]);
            report.told_in_flight += usize::from(fact.is_some_and(|fact| fact.in_flight));
            match fact.map(|fact| fact.status) {
                None => report.violation(EveryOrderEnds, id, "was accepted, and is lost"),
                Some(now) if status != Status::Pending && now != status => {
                    report.violation(
                        EveryOrderEnds,
                        id,
                        format!("was {status} to its client, and is now {now}"),
                    );
                }
                Some(_) => {}
            }
        }
        let refused: HashSet<_> = told.refused_keys.iter().map(digest).collect();
        for fact in self.facts.iter().filter(|fact| refused.contains(&fact.key)) {
            report.violation(
                OneKeyOneOrder,
                fact.id,
                "exists, though its client was told that no order was made",
            );
        }
        for key in &told.doubled_keys {
            report.violation(OneKeyOneOrder, key, "was answered with two different orders");
        }
    }

    /// The order, if it was settled. If it was unknown and `holds` something, it is looked for again.
    pub fn settled(&mut self, id: OrderId, holds: Option<&'static str>) -> Option<&mut Fact> {
        let Some(index) = self.position(id) else {
            self.strangers.extend(holds.map(|what| (id, what)));
            return None;
        };
        Some(&mut self.facts[index]).filter(|fact| fact.settled)
    }

    pub fn all_settled(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter().filter(|fact| fact.settled)
    }

    /// Under load, most strangers are just orders that were placed after the list was read.
    pub async fn check_strangers(mut self, client: &Client, report: &mut Report) -> Result<()> {
        let mut newest_first = pin!(client.list::<Order>("/api/orders"));
        while let Some((&oldest, _)) = self.strangers.first_key_value() {
            match newest_first.try_next().await? {
                Some(order) if order.id >= oldest => self.strangers.remove(&order.id),
                _ => break,
            };
        }
        for (id, what) in self.strangers {
            report.violation(NothingWithoutAnOrder, id, format!("has {what}, and no order"));
        }
        Ok(())
    }

    fn position(&self, id: OrderId) -> Option<usize> {
        self.facts.binary_search_by_key(&id, |fact| fact.id).ok()
    }
}

fn check_alone(order: &Order, report: &mut Report) {
    report.orders += 1;
    let overdue = Utc::now() - order.deadline;
    match (order.status, order.settlement) {
        (Status::Pending, Settlement::Done) => {
            report.violation(EveryOrderEnds, order.id, "is settled, and was never decided")
        }
        (Status::Pending, _) if overdue > TO_DECIDE => {
            report.violation(EveryOrderEnds, order.id, "is still pending, long after its deadline")
        }
        (_, Settlement::Pending) if overdue > TO_SETTLE => report.violation(
            EveryOrderEnds,
            order.id,
            "is still unsettled, long after its deadline",
        ),
        (_, Settlement::Pending) => report.in_flight += 1,
        (_, Settlement::NeedsAttention) => report.needs_attention.push(order.id),
        (Status::Confirmed, Settlement::Done) => report.confirmed += 1,
        (Status::Cancelled, Settlement::Done) => report.cancelled += 1,
    }
    let sum: i64 = order.items.iter().map(|item| item.quantity.get() * item.unit_price.get()).sum();
    if sum != order.total.get() {
        report.violation(
            ConfirmedIsPaidAndSold,
            order.id,
            format!("has a total of {}, and lines that add up to {sum}", order.total.get()),
        );
    }
}

/// The same for the same lines, in any order.
pub fn digest_lines<'a>(lines: impl Iterator<Item = (&'a Sku, Quantity)>) -> u64 {
    lines.map(digest).fold(0, u64::wrapping_add)
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
