use anyhow::Result;
use lab::audit::{Told, audit};

use crate::locate::DataDir;
use crate::output::{Output, progress};

/// Check the six guarantees across order, inventory, payment and the provider's ledger
///
/// It is safe under live load: orders that are not settled yet are counted apart.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> Result<bool> {
    let client = args.data_dir.client()?;
    let auditing = progress().with_message("auditing");
    let report = audit(&client, &Told::default()).await?;
    drop(auditing);
    args.output.print(&report)?;
    Ok(report.holds())
}
