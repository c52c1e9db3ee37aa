use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use contracts::Style;
use lab::chaos::{self, Options};

use crate::locate::DataDir;
use crate::output::{Output, progress};

/// Break a throwaway stack under load, heal it, and audit it
///
/// It kills and freezes every process, cuts and silences connections, loses commits, wipes the broker,
/// and more. Your own stack is not touched.
#[derive(clap::Args)]
pub struct Args {
    /// The same seed gives the same faults in the same order [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// How long to go on starting faults
    #[arg(long, default_value = "45s", value_parser = super::duration)]
    duration: Duration,
    /// Orders a second
    #[arg(long, default_value = "150", value_parser = super::per_second)]
    rate: f64,
    /// One style or several, with commas. `naive` shows the audit failing
    #[arg(long, value_delimiter = ',', default_values_t = Style::SAGAS, value_parser = super::one_of::<Style>(), ignore_case = true)]
    saga: Vec<Style>,
    /// Copies of order, inventory, payment and the orchestrator
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=6))]
    replicas: u8,
    /// Only the faults whose name holds this text, such as "kill" or "cut provider"
    #[arg(long, value_delimiter = ',', value_name = "TEXT")]
    only: Vec<String>,
    /// How long each fault lasts [default: from 0.5s to 2.5s, by the seed]
    #[arg(long, value_parser = super::duration)]
    hold: Option<Duration>,
    /// Where to append the faults as JSON Lines [default: chaos-faults.jsonl in the data folder]
    #[arg(long, value_name = "FILE")]
    fault_log: Option<PathBuf>,
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> Result<bool> {
    let fault_log = match args.fault_log {
        Some(path) => path,
        None => {
            let dir = args.data_dir.path()?;
            std::fs::create_dir_all(&dir)?;
            dir.join("chaos-faults.jsonl")
        }
    };
    let Args { duration, rate, only, hold, .. } = args;
    let seed = args.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let options = Options {
        binary: std::env::current_exe()?,
        seed,
        duration,
        rate,
        styles: args.saga,
        replicas: args.replicas.into(),
        only,
        hold,
        fault_log,
    };
    let progress = progress();
    let report = tokio::select! {
        report = chaos::run(&options, &progress) => report?,
        _ = chassis::terminated() => bail!("interrupted"),
    };
    drop(progress);
    args.output.print(&report)?;
    Ok(report.holds())
}
