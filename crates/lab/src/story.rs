//! One order's saga, told as text.

use std::fmt;

use anyhow::Result;
use contracts::api::{History, Order, Step};
use serde::Serialize;

use crate::Client;

#[derive(Serialize)]
pub struct Story {
    pub order: Order,
    pub history: History,
}

impl Story {
    /// Waits for the order to settle.
    pub async fn of(client: &Client, order: &Order) -> Result<Self> {
        Ok(Self { order: client.settled(order).await?, history: client.history(order.id).await? })
    }

    pub fn outcome(&self) -> String {
        let declined = self.history.items.iter().find_map(|sent| sent.data["code"].as_str());
        match (self.order.reason, declined) {
            (Some(reason), Some(code)) => {
                format!("{} ({reason}; the provider said {code})", self.order.status)
            }
            (Some(reason), None) => format!("{} ({reason})", self.order.status),
            (None, _) => self.order.status.to_string(),
        }
    }

    pub fn milliseconds_to_decide(&self) -> Option<f64> {
        self.order.decided_at.map(|at| (at - self.order.placed_at).as_seconds_f64() * 1000.)
    }

    pub fn steps(&self) -> Vec<(f64, String)> {
        let told = |step: Step| {
            let text = match step {
                Step::Message(sent, Some(handled)) => {
                    format!("{:>12} -> {:<12}  {}", sent.sent_by, handled.by, sent.r#type)
                }
                Step::Message(sent, None) => {
                    format!("{:>12} -> {:<12}  {}", sent.sent_by, "(on its way)", sent.r#type)
                }
                Step::Note(note) => {
                    format!("{:>12}    {:<12}  {}", note.service, "", note.caption())
                }
            };
            ((step.at() - self.order.placed_at).as_seconds_f64().max(0.) * 1000., text)
        };
        self.history.steps().into_iter().map(told).collect()
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Order { id, saga, total, settlement, links, .. } = &self.order;
        writeln!(f, "Order {id}: {}, by {saga}", dollars(total.get()))?;
        for (milliseconds, text) in self.steps() {
            writeln!(f, "{milliseconds:>9.1} ms {text}")?;
        }
        for missing in &self.history.missing {
            writeln!(f, "  The steps of {} are missing: {}", missing.service, missing.cause)?;
        }
        writeln!(f, "Outcome  {}; settlement {settlement}", self.outcome())?;
        writeln!(f, "Page     {}", links.page)?;
        write!(
            f,
            "Trace    {}",
            links.trace.as_deref().unwrap_or("none: this order was not sampled")
        )
    }
}

pub fn dollars(cents: i64) -> String {
    format!("${}.{:02}", cents / 100, cents % 100)
}
