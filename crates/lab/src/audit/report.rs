use std::fmt;

use contracts::OrderId;
use serde::Serialize;

/// Enough to name every offender in any real incident, and still bounded.
const MAX_NAMED: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "u8")]
pub enum Guarantee {
    EveryOrderEnds = 1,
    ConfirmedIsPaidAndSold,
    CancelledHoldsNothing,
    StockIsConserved,
    NothingWithoutAnOrder,
    OneKeyOneOrder,
}

impl From<Guarantee> for u8 {
    fn from(guarantee: Guarantee) -> Self {
        guarantee as Self
    }
}

#[derive(Debug, Serialize)]
pub struct Violation {
    pub guarantee: Guarantee,
    /// An order's id, a SKU, or the provider's id.
    pub subject: String,
    pub detail: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub orders: usize,
    pub confirmed: usize,
    pub cancelled: usize,
    /// Not settled when they were read, and so not judged.
    pub in_flight: usize,
    /// Those of them that the auditor's own clients placed.
    pub told_in_flight: usize,
    /// Shown to an operator, as the guarantees ask.
    pub needs_attention: Vec<OrderId>,
    pub skus: usize,
    pub violation_count: usize,
    pub violations: Vec<Violation>,
    pub seconds: f64,
}

impl Report {
    pub fn holds(&self) -> bool {
        self.violation_count == 0
    }

    pub(super) fn violation(
        &mut self,
        guarantee: Guarantee,
        subject: impl ToString,
        detail: impl Into<String>,
    ) {
        self.violation_count += 1;
        if self.violations.len() < MAX_NAMED {
            self.violations.push(Violation {
                guarantee,
                subject: subject.to_string(),
                detail: detail.into(),
            });
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { orders, confirmed, cancelled, in_flight, skus, seconds, .. } = self;
        writeln!(
            f,
            "Audited {orders} orders and {skus} SKUs in {seconds:.1} s: {confirmed} confirmed, {cancelled} cancelled, {in_flight} in flight."
        )?;
        for Violation { guarantee, subject, detail } in &self.violations {
            writeln!(f, "  guarantee {}: {subject}: {detail}", *guarantee as u8)?;
        }
        for order in &self.needs_attention {
            writeln!(f, "  {order} waits for an operator: see the failed messages")?;
        }
        match self.violation_count {
            0 => write!(f, "All six guarantees hold."),
            count => write!(f, "VIOLATIONS: {count}"),
        }
    }
}
