//! Short narrated runs against a live stack. Each checks its own outcome.

mod compare;
mod scenarios;
mod stage;

use std::fmt;

use anyhow::{Result, anyhow};
use contracts::Style;
use contracts::api::Stock;
use serde::Serialize;
use strum::{Display, EnumIter, EnumMessage, EnumString, IntoStaticStr};
use tokio_util::sync::CancellationToken;

pub use self::compare::{Comparison, compare};
use self::stage::Stage;
use crate::Client;
use crate::ledger::Takings;
use crate::story::{Story, dollars};

#[derive(Clone, Copy, Debug, PartialEq)]
#[derive(Serialize, Display, EnumIter, EnumMessage, EnumString, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Scenario {
    /// Reserve, charge, confirm
    HappyPath,
    /// Not enough stock, so nothing is taken
    OutOfStock,
    /// The card is declined, and the stock goes back
    Declined,
    /// The charge lands after the deadline, and is refunded
    LateCharge,
    /// An undo overtakes its action, and a tombstone refuses the action (lab mode)
    UndoFirst,
    /// One key, sent twice at once, makes one order
    DoubleSubmit,
    /// The provider takes the money and never answers
    LostResponse,
    /// Choreography goes on without the orchestrator, and orchestration resumes (lab mode)
    OrchestratorStopped,
    /// A checkout with no saga keeps the money of a cancelled order (lab mode)
    Naive,
}

impl Scenario {
    pub fn needs_lab(self) -> bool {
        matches!(self, Self::UndoFirst | Self::OrchestratorStopped | Self::Naive)
    }

    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

#[derive(Serialize)]
pub struct Report {
    pub scenario: Scenario,
    pub acts: Vec<Act>,
    /// What should have been so, and was not.
    pub failures: Vec<String>,
}

/// One order, and what it did to the stock and the money.
#[derive(Serialize)]
pub struct Act {
    pub narration: String,
    #[serde(flatten)]
    pub story: Story,
    pub stock_before: Stock,
    pub stock_after: Stock,
    pub money: Takings,
    pub moral: String,
}

/// `style` applies to the scenarios that are not about one style. After `stop` it still tidies up.
pub async fn run(
    client: &Client,
    scenario: Scenario,
    style: Style,
    stop: &CancellationToken,
) -> Result<Report> {
    if scenario.needs_lab() {
        client.faults().await?;
    }
    let mut stage = Stage::set(client, style).await?;
    let played = stop.run_until_cancelled(scenarios::play(&mut stage, scenario)).await;
    let played = played.unwrap_or_else(|| Err(anyhow!("interrupted")));
    let (acts, failures) = stage.strike().await?;
    played.map(|()| Report { scenario, acts, failures })
}

impl Report {
    pub fn holds(&self) -> bool {
        self.failures.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "== {}: {} ==", self.scenario, self.scenario.summary())?;
        for Act { narration, story, stock_before, stock_after, money, moral } in &self.acts {
            let stock = |stock: &Stock| {
                format!(
                    "{} available, {} reserved, {} sold",
                    stock.available, stock.reserved, stock.sold
                )
            };
            writeln!(f, "\n{narration}\n\n{story}")?;
            writeln!(f, "Stock    before: {}; after: {}", stock(stock_before), stock(stock_after))?;
            let (charged, refunded) = (dollars(money.charged), dollars(money.refunded));
            writeln!(
                f,
                "Money    before: $0.00; after: {} ({charged} charged, {refunded} refunded)",
                dollars(money.held())
            )?;
            writeln!(f, "\n{moral}")?;
        }
        self.failures.iter().try_for_each(|failure| writeln!(f, "FAILED: {failure}"))
    }
}
