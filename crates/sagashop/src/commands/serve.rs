use anyhow::Result;
use chassis::Settings;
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

pub async fn health() -> Result<bool> {
    let url = format!("http://127.0.0.1:{}/readyz", Settings::from_env()?.listen.port());
    let response =
        reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?.get(url).send().await?;
    let is_ready = response.status().is_success();
    println!("{}", response.text().await?.trim());
    Ok(is_ready)
}
