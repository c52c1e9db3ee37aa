use anyhow::Result;
use contracts::{Fault, FaultRecord, ServiceName, Sku};
use reqwest::Method;

use crate::locate::DataDir;
use crate::output::Output;

/// Start and stop lasting faults in a stack that runs in lab mode
#[derive(clap::Args)]
#[command(mut_arg("data_dir", |arg| arg.global(true)), mut_arg("json", |arg| arg.global(true)))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start a fault, which lasts until it is stopped
    #[command(subcommand)]
    Start(Kind),
    /// Stop every fault, or those of one kind and target
    Stop {
        #[arg(value_parser = ["slow-provider", "failing-provider", "paused-consumer", "row-lock", "poison-message"])]
        kind: Option<String>,
        /// A service or a SKU
        target: Option<String>,
    },
    /// List the faults in force
    List,
    /// Print every fault so far as JSON Lines, with its start, end, target and expected symptom
    Log,
}

#[derive(clap::Subcommand)]
enum Kind {
    /// The provider answers late
    SlowProvider {
        #[arg(default_value_t = 2000)]
        delay_ms: u16,
    },
    /// The provider answers some requests with a 500
    FailingProvider {
        #[arg(default_value_t = 50, value_parser = clap::value_parser!(u8).range(0..=100))]
        percent: u8,
    },
    /// A service takes no messages from its queue
    PausedConsumer {
        #[arg(default_value = "inventory", value_parser = super::one_of::<ServiceName>(), ignore_case = true)]
        service: ServiceName,
    },
    /// A transaction holds the lock on a product's stock row
    RowLock {
        #[arg(default_value = "MUG")]
        sku: Sku,
    },
    /// A message that nobody can read arrives every second
    PoisonMessage {
        #[arg(default_value = "payment", value_parser = super::one_of::<ServiceName>(), ignore_case = true)]
        service: ServiceName,
    },
}

pub async fn run(args: Args) -> Result<bool> {
    let client = args.data_dir.client()?;
    let (verb, records) = match args.action {
        Action::Start(kind) => ("started", vec![client.start_fault(&kind.into()).await?]),
        Action::Stop { kind, target } => {
            ("stopped", client.stop_faults(kind.as_deref(), target.as_deref()).await?)
        }
        Action::List => ("in force", client.faults().await?),
        Action::Log => {
            // This one explains itself when the stack is not in lab mode.
            client.faults().await?;
            print!(
                "{}",
                client
                    .operator(Method::GET, "/api/lab/fault-log")
                    .send()
                    .await?
                    .error_for_status()?
                    .text()
                    .await?
            );
            return Ok(true);
        }
    };
    let line = |FaultRecord { kind, target, symptom, start, .. }: &FaultRecord| {
        format!("{verb}: {kind} {target}, since {} UTC ({symptom})", start.time().format("%T"))
    };
    let lines: Vec<_> = records.iter().map(line).collect();
    args.output.print_as(
        if lines.is_empty() { format!("no fault {verb}") } else { lines.join("\n") },
        &records,
    )?;
    Ok(true)
}

impl From<Kind> for Fault {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::SlowProvider { delay_ms } => Self::SlowProvider { delay_ms },
            Kind::FailingProvider { percent } => Self::FailingProvider { percent },
            Kind::PausedConsumer { service } => Self::PausedConsumer { service },
            Kind::RowLock { sku } => Self::RowLock { sku },
            Kind::PoisonMessage { service } => Self::PoisonMessage { service },
        }
    }
}
