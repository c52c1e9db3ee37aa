use std::time::Duration;

use anyhow::Result;
use contracts::Style;
use lab::load::{self, Load, Mix, Pace, Workload};

use crate::locate::DataDir;
use crate::output::{Output, progress};

const DEFAULT_DURATION: Duration = Duration::from_secs(10);
const EVERYDAY_RATE: f64 = 5.;

/// Place orders as fast as asked, count those that are decided, and end with an audit
///
/// It adds products of its own, named ZZ-LOAD-…, to the catalogue. Ctrl-C ends the load early.
#[derive(clap::Args)]
pub struct Args {
    /// Closed loop: clients that each wait for an outcome before ordering again
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=20_000))]
    clients: u16,
    /// Open loop: orders a second, with latency counted from each planned start
    #[arg(long, conflicts_with = "clients", value_parser = super::per_second)]
    rate: Option<f64>,
    /// How long to go on [default: 10s, unless --orders is given]
    #[arg(long, value_parser = super::duration)]
    duration: Option<Duration>,
    /// Stop after this many
    #[arg(long)]
    orders: Option<u64>,
    /// One style or several, with commas [default: choreography; with --forever, all three]
    #[arg(long, value_delimiter = ',', value_parser = super::one_of::<Style>(), ignore_case = true)]
    saga: Vec<Style>,
    /// happy: good cards; standard: 10% declined; rough: also awkward cards, cancels and short deadlines
    #[arg(long, default_value_t = Mix::Standard, value_parser = super::one_of::<Mix>(), ignore_case = true)]
    mix: Mix,
    /// How many products to spread the orders over
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    skus: u32,
    /// The percentage of lines that go to one hot product
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(0..=100))]
    skew: u8,
    /// The same seed places the same orders
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Everyday traffic on the real catalogue, until stopped: 5 visits a second, or --rate
    #[arg(long, conflicts_with_all = ["clients", "duration", "orders", "mix", "skus", "skew", "seed"])]
    forever: bool,
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> Result<bool> {
    let (client, progress) = (args.data_dir.client()?, progress());
    if args.forever {
        let styles = if args.saga.is_empty() { &Style::SAGAS[..] } else { &args.saga };
        tokio::select! {
            () = load::everyday(&client, args.rate.unwrap_or(EVERYDAY_RATE), styles, &progress) => {}
            signal = chassis::terminated() => signal?,
        }
        return Ok(true);
    }

    progress.set_message("stocking the products");
    let workload = Workload {
        styles: args.saga,
        mix: args.mix,
        skus: args.skus,
        skew: f64::from(args.skew) / 100.,
        seed: args.seed,
    };
    let pace = args.rate.map_or(Pace::Closed(args.clients.into()), Pace::Open);
    let load = Load::start(&client, workload, pace, args.orders).await?;
    if !args.output.json {
        progress.suspend(|| eprintln!("Placing orders. Ctrl-C ends the load early."));
    }
    let duration = args.duration.unwrap_or(if args.orders.is_some() {
        Duration::MAX
    } else {
        DEFAULT_DURATION
    });
    tokio::select! {
        _ = tokio::time::timeout(duration, load.watch(&progress)) => {}
        signal = chassis::terminated() => signal?,
    }

    progress.set_message("waiting for every order to settle, then auditing");
    let report = tokio::select! {
        report = load.finish() => report?,
        _ = chassis::terminated() => anyhow::bail!("interrupted"),
    };
    drop(progress);
    args.output.print(&report)?;
    Ok(report.holds())
}
