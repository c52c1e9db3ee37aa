use std::net::Ipv4Addr;

use anyhow::Result;
use chassis::Settings;
use chassis::telemetry::variable;

use crate::locate::DataDir;

/// Succeed if the shop is ready; or, given a service's own settings, the one at SAGASHOP_LISTEN
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data_dir: DataDir,
}

pub async fn run(args: Args) -> Result<bool> {
    let Settings { mut listen, database_url, .. } = Settings::from_env()?;
    let url = if variable("SAGASHOP_LISTEN").or(database_url).is_some() {
        if listen.ip().is_unspecified() {
            listen.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{listen}")
    } else {
        args.data_dir.client()?.stack.url.clone()
    };
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let response = client.get(format!("{url}/readyz")).send().await?;
    let is_ready = response.status().is_success();
    println!("{}", response.text().await?.trim());
    Ok(is_ready)
}
