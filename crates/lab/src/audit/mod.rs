//! Checks the six guarantees against what order, inventory, payment and the provider each say.
//!
//! Orders are read first. One that was settled by then can never change, so everything read later
//! must agree with it, whatever the load. The others are counted apart, as in flight.

mod money;
mod orders;
mod report;
mod stock;

use anyhow::Result;
use contracts::OrderId;
use contracts::api::Status;

use self::orders::Orders;
pub use self::report::{Guarantee, Report, Violation};
use crate::Client;

/// What the shop told its clients, which the records must bear out.
#[derive(Default)]
pub struct Told {
    /// Each accepted order, with the last status that its client saw.
    pub orders: Vec<(OrderId, Status)>,
    /// Keys that got nothing but "no order was made".
    pub refused_keys: Vec<String>,
    /// Keys that were answered with two different orders.
    pub doubled_keys: Vec<String>,
}

pub async fn audit(client: &Client, told: &Told) -> Result<Report> {
    let started = std::time::Instant::now();
    let mut report = Report::default();
    let mut orders = Orders::read(client, &mut report).await?;
    orders.check_against(told, &mut report);
    stock::check(client, &mut orders, &mut report).await?;
    money::check(client, &mut orders, &mut report).await?;
    orders.check_strangers(client, &mut report).await?;
    report.seconds = started.elapsed().as_secs_f64();
    Ok(report)
}
