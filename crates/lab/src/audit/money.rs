//! Payment's records and the provider's ledger, against the orders.

use std::collections::HashMap;
use std::pin::pin;

use anyhow::Result;
use contracts::api::{PaymentRecord, Status};
use futures::TryStreamExt;

use super::Guarantee::NothingWithoutAnOrder;
use super::Report;
use super::orders::Orders;
use crate::Client;
use crate::story::dollars;

/// One intent's refunds.
#[derive(Clone, Copy, Default)]
struct Refunds {
    succeeded: i64,
    pending: i64,
}

pub async fn check(client: &Client, orders: &mut Orders, report: &mut Report) -> Result<()> {
    check_payments(client, orders, report).await?;
    check_ledger(client, orders, report).await?;
    for order in orders.all_settled() {
        if order.is_saga && !order.has_payment {
            report.violation(
                order.guarantee(),
                order.id,
                format!("is {}, and payment has no record of it", order.status),
            );
        }
        if order.status == Status::Confirmed && order.charges != 1 {
            report.violation(
                order.guarantee(),
                order.id,
                format!("is confirmed, and has {} charges", order.charges),
            );
        }
    }
    Ok(())
}

async fn check_payments(client: &Client, orders: &mut Orders, report: &mut Report) -> Result<()> {
    let mut payments = pin!(client.list::<PaymentRecord>("/api/payments"));
    while let Some(PaymentRecord { order_id, state, .. }) = payments.try_next().await? {
        let Some(order) = orders.settled(order_id, (state == "paid").then_some("a payment")) else {
            continue;
        };
        order.has_payment = true;
        if state != if order.status == Status::Confirmed { "paid" } else { "reversed" } {
            report.violation(
                order.guarantee(),
                order_id,
                format!("is {}, and its payment is {state}", order.status),
            );
        }
    }
    Ok(())
}

async fn check_ledger(client: &Client, orders: &mut Orders, report: &mut Report) -> Result<()> {
    let mut by_intent = HashMap::<_, Refunds>::new();
    let mut refunds = pin!(client.ledger("refunds"));
    while let Some(refund) = refunds.try_next().await? {
        let sums = by_intent.entry(refund.payment_intent.unwrap_or_default()).or_default();
        match refund.status.as_str() {
            "succeeded" => sums.succeeded += refund.amount,
            "failed" | "canceled" => {}
            _ => sums.pending += refund.amount,
        }
    }

    let mut intents = pin!(client.ledger("payment_intents"));
    while let Some(intent) = intents.try_next().await? {
        if !intent.succeeded() && intent.status != "processing" {
            continue;
        }
        let Some(order_id) = intent.order_id() else {
            report.violation(NothingWithoutAnOrder, &intent.id, "is a charge that names no order");
            continue;
        };
        let Some(order) = orders.settled(order_id, Some("a charge")) else { continue };
        order.charges = order.charges.saturating_add(intent.succeeded().into());
        let Refunds { succeeded, pending } = by_intent.remove(&intent.id).unwrap_or_default();
        let detail = match order.status {
            Status::Confirmed if intent.amount != order.total => format!(
                "costs {}, and was charged {}",
                dollars(order.total),
                dollars(intent.amount)
            ),
            Status::Confirmed if succeeded + pending > 0 => {
                format!("is confirmed, and was refunded {}", dollars(succeeded + pending))
            }
            Status::Cancelled if succeeded < intent.amount => format!(
                "is cancelled, and the provider still holds {}",
                dollars(intent.amount - succeeded)
            ),
            Status::Cancelled if succeeded > intent.amount => format!(
                "was charged {}, and refunded {}",
                dollars(intent.amount),
                dollars(succeeded)
            ),
            _ => continue,
        };
        report.violation(order.guarantee(), order_id, format!("{detail} ({})", intent.id));
    }
    Ok(())
}
