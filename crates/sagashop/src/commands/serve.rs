use anyhow::Result;
use contracts::ServiceName;

/// Run one service, set up by SAGASHOP_* and OTEL_* variables (see docs/settings.md)
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = super::one_of::<ServiceName>(), ignore_case = true)]
    service: ServiceName,
}

pub async fn run(args: Args) -> Result<bool> {
    match args.service {
        ServiceName::Order => order::run().await,
        ServiceName::Inventory => inventory::run().await,
        ServiceName::Payment => payment::run().await,
        ServiceName::Orchestrator => orchestrator::run().await,
        ServiceName::Provider => provider::run().await,
        ServiceName::Web => web::run().await,
    }
    .map(|()| true)
}
