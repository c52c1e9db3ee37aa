use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};
use contracts::Style;
use lab::demo::{self, Report, Scenario};
use strum::IntoEnumIterator;
use tokio_util::sync::CancellationToken;

use crate::locate::DataDir;
use crate::output::Output;

/// Run short narrated sagas against the running stack, and check how they end
#[derive(clap::Args)]
pub struct Args {
    /// [default: all that the stack allows but naive, which leaves a violation for the audit to find]
    #[arg(value_parser = scenarios())]
    scenario: Option<String>,
    /// The scenario for `compare` [default: happy-path]
    #[arg(value_parser = super::one_of::<Scenario>(), hide_possible_values = true)]
    compared: Option<Scenario>,
    /// The style, for the scenarios that are not about one
    #[arg(long, default_value_t, value_parser = super::one_of::<Style>(), ignore_case = true)]
    saga: Style,
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

fn scenarios() -> PossibleValuesParser {
    let compare =
        PossibleValue::new("compare").help("One scenario in all three styles, side by side");
    Scenario::iter()
        .map(|scenario| PossibleValue::new(<&str>::from(scenario)).help(scenario.summary()))
        .chain([compare])
        .into()
}

pub async fn run(args: Args) -> Result<bool> {
    let client = args.data_dir.client()?;
    // Caught, so that a service which a scenario has paused is resumed.
    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move { chassis::terminated().await.map(|()| on_signal.cancel()) });

    match args.scenario.as_deref() {
        Some("compare") => {
            let comparison =
                demo::compare(&client, args.compared.unwrap_or(Scenario::HappyPath), &stop).await?;
            args.output.print(&comparison).map(|()| comparison.holds())
        }
        Some(_) if args.compared.is_some() => {
            anyhow::bail!("name one scenario, or `compare` and a scenario")
        }
        Some(name) => {
            let report = demo::run(&client, name.parse()?, args.saga, &stop).await?;
            args.output.print(&report).map(|()| report.holds())
        }
        None => {
            let has_lab = client.faults().await.is_ok();
            let mut reports = Vec::new();
            for scenario in Scenario::iter().filter(|scenario| {
                *scenario != Scenario::Naive && (has_lab || !scenario.needs_lab())
            }) {
                let report = demo::run(&client, scenario, args.saga, &stop).await?;
                if !args.output.json {
                    args.output.print(&report)?;
                }
                reports.push(report);
            }
            let more = if has_lab {
                "`sagashop demo naive`"
            } else {
                "lab mode (`sagashop up --lab`), for three more scenarios,"
            };
            args.output.print_as(
                format_args!("Next, try {more} and `sagashop demo compare`."),
                &reports,
            )?;
            Ok(reports.iter().all(Report::holds))
        }
    }
}
