//! Reservations against their orders, and each SKU's counts against its reservations.

use std::collections::BTreeMap;
use std::pin::pin;

use anyhow::Result;
use contracts::Sku;
use contracts::api::{ReservationRecord, Status, Stock, StockRecord};
use futures::TryStreamExt;

use super::Guarantee::StockIsConserved;
use super::Report;
use super::orders::{Orders, digest_lines};
use crate::Client;

#[derive(Clone, Copy, Default)]
struct Tally {
    held: i64,
    sold: i64,
}

pub async fn check(client: &Client, orders: &mut Orders, report: &mut Report) -> Result<()> {
    let brief = |record: StockRecord| (record.stock.sku, (record.revision, record.stock.sold));
    let before: BTreeMap<_, _> = client.list("/api/stock").map_ok(brief).try_collect().await?;
    let mut tallies = check_reservations(client, orders, report).await?;

    let mut after = pin!(client.list::<StockRecord>("/api/stock"));
    while let Some(StockRecord { stock, receipts, revision }) = after.try_next().await? {
        let Stock { sku, received, available, reserved, sold } = stock;
        let tally = tallies.remove(&sku).unwrap_or_default();
        let (revision_before, sold_before) = before.get(&sku).copied().unwrap_or_default();
        let faults = [
            (
                received != available + reserved + sold,
                format!("received {received}, and has {available} + {reserved} + {sold}"),
            ),
            (available.min(reserved).min(sold) < 0, "has a negative count".to_owned()),
            (received != receipts, format!("received {received}, and has receipts for {receipts}")),
            // Sales only grow, so the tally of a row that changed meanwhile lies between its two readings.
            (
                !(sold_before..=sold).contains(&tally.sold),
                format!("sold {sold}, and has sold reservations for {}", tally.sold),
            ),
            (
                revision == revision_before && reserved != tally.held,
                format!("reserved {reserved}, and has held reservations for {}", tally.held),
            ),
        ];
        for (_, detail) in faults.into_iter().filter(|(is_wrong, _)| *is_wrong) {
            report.violation(StockIsConserved, &sku, detail);
        }
        report.skus += 1;
    }
    for sku in tallies.keys() {
        report.violation(StockIsConserved, sku, "has reservations, and no stock record");
    }
    Ok(())
}

async fn check_reservations(
    client: &Client,
    orders: &mut Orders,
    report: &mut Report,
) -> Result<BTreeMap<Sku, Tally>> {
    let mut tallies = BTreeMap::<_, Tally>::new();
    let mut reservations = pin!(client.list::<ReservationRecord>("/api/reservations"));
    while let Some(ReservationRecord { order_id, state, lines }) = reservations.try_next().await? {
        let (is_held, is_sold) = (state == "held", state == "sold");
        if let Some(order) =
            orders.settled(order_id, (is_held || is_sold).then_some("a reservation"))
        {
            order.has_reservation = true;
            let has_its_lines =
                digest_lines(lines.iter().map(|line| (&line.sku, line.quantity))) == order.lines;
            match order.status {
                Status::Confirmed if is_sold && !has_its_lines => report.violation(
                    order.guarantee(),
                    order_id,
                    "was sold other lines than its own",
                ),
                status if is_held || is_sold != (status == Status::Confirmed) => {
                    report.violation(
                        order.guarantee(),
                        order_id,
                        format!("is {status}, and its reservation is {state}"),
                    );
                }
                _ => {}
            }
        }
        for line in lines.into_iter().filter(|_| is_held || is_sold) {
            let tally = tallies.entry(line.sku).or_default();
            *(if is_held { &mut tally.held } else { &mut tally.sold }) += line.quantity.get();
        }
    }
    // Even a cancelled saga leaves evidence.
    for order in orders.all_settled().filter(|order| {
        !order.has_reservation && (order.is_saga || order.status == Status::Confirmed)
    }) {
        report.violation(
            order.guarantee(),
            order.id,
            format!("is {}, and inventory has no record of it", order.status),
        );
    }
    Ok(tallies)
}
