//! One scenario in all three styles, side by side.

use std::fmt;

use anyhow::{Result, ensure};
use comfy_table::{Table, presets};
use contracts::Style;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Act, Report, Scenario};
use crate::Client;
use crate::story::dollars;

#[derive(Serialize)]
pub struct Comparison {
    pub runs: Vec<Report>,
}

pub async fn compare(
    client: &Client,
    scenario: Scenario,
    stop: &CancellationToken,
) -> Result<Comparison> {
    ensure!(!scenario.needs_lab(), "{scenario} is about one style, so there is nothing to compare");
    let mut runs = Vec::new();
    for style in Style::SAGAS {
        // Otherwise whichever style came first would pay for cold connections and query plans.
        super::run(client, Scenario::HappyPath, style, stop).await?;
        runs.push(super::run(client, scenario, style, stop).await?);
    }
    Ok(Comparison { runs })
}

impl Comparison {
    pub fn holds(&self) -> bool {
        self.runs.iter().all(Report::holds)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let acts: Vec<_> = self.runs.iter().flat_map(|run| &run.acts).collect();
        let row = |label: &str, cell: fn(&Act) -> String| {
            std::iter::once(label.to_owned())
                .chain(acts.iter().map(|act| cell(act)))
                .collect::<Vec<_>>()
        };
        let mut table = Table::new();
        table
            .load_style(presets::UTF8_HORIZONTAL_ONLY)
            .set_header(row("", |act| act.story.order.saga.to_string()))
            .add_rows([
                row("sent", |act| {
                    act.story
                        .history
                        .items
                        .iter()
                        .map(|sent| format!("{}: {}", sent.sent_by, sent.r#type))
                        .collect::<Vec<_>>()
                        .join("\n")
                }),
                row("messages", |act| act.story.history.items.len().to_string()),
                row("decided in", |act| {
                    format!("{:.1} ms", act.story.milliseconds_to_decide().unwrap_or_default())
                }),
                row("outcome", |act| act.story.outcome()),
                row("money", |act| {
                    format!(
                        "{} charged, {} refunded",
                        dollars(act.money.charged),
                        dollars(act.money.refunded)
                    )
                }),
            ]);
        writeln!(f, "{}\n{table}", acts[0].narration)?;
        for Act { story, .. } in acts {
            writeln!(
                f,
                "{:<14} {}",
                story.order.saga,
                story.order.links.trace.as_ref().unwrap_or(&story.order.links.page)
            )?;
        }
        self.runs
            .iter()
            .flat_map(|run| &run.failures)
            .try_for_each(|failure| writeln!(f, "FAILED: {failure}"))
    }
}
