use std::fs::{self, File};
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use chassis::telemetry::variable;
use contracts::{ServiceName, StackFile};
use devstack::{Plan, Servers, Shop, WalLevel};
use futures::future::select_all;
use lab::Client;
use strum::IntoEnumIterator;
use tokio::time::sleep;

use super::token::sign_in_link;
use crate::locate::DataDir;

/// Set for `up`, these win over what it would choose.
const OVERRIDES: [&str; 4] = [
    "SAGASHOP_OPERATOR_TOKEN",
    "SAGASHOP_PROVIDER_URL",
    "SAGASHOP_PROVIDER_KEY",
    "SAGASHOP_PUBLIC_URL",
];

/// Start everything without Docker, and restart what dies, until Ctrl-C
///
/// The first run installs Postgres, RabbitMQ and Jaeger in your cache folder. Data lasts between runs.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data_dir: DataDir,
    /// The public port
    #[arg(long, default_value_t = 8080, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// The public port's address. 0.0.0.0 opens it to your network
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// Copies of order, inventory, payment and the orchestrator
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=6))]
    replicas: u8,
    /// Allow faults, and the naive checkout
    #[arg(long, env = "SAGASHOP_LAB")]
    lab: bool,
}

pub async fn run(args: Args) -> Result<bool> {
    tracing_subscriber::fmt()
        .with_env_filter("devstack=warn,sagashop=warn")
        .with_writer(std::io::stderr)
        // It would report a failed write, as to a full disk, with a print that panics.
        .log_internal_errors(false)
        .init();
    // The services would stumble on a bad setting again and again.
    chassis::Settings::from_env()?;
    let dir = args.data_dir.path()?;
    let _lock = lock(&dir)?;
    let address = SocketAddr::new(args.host, args.port);
    TcpListener::bind(address).with_context(|| {
        format!("cannot use port {}; stop what is using it, or pass another with --port", args.port)
    })?;

    let stack_file = dir.join(StackFile::NAME);
    let _ = fs::remove_file(&stack_file);
    eprintln!("Starting, with data in {}", dir.display());
    let (mut servers, mut shop) = (None, None);
    let running = async {
        let servers = servers.insert(Servers::start(&dir, WalLevel::from_env()).await?);
        let shop = shop.insert(Shop::spawn(&plan(&args, &dir, address, servers).await?)?);
        supervise(servers, shop).await
    };
    let outcome = tokio::select! {
        outcome = running => outcome,
        signal = chassis::terminated() => signal.map_err(Into::into),
    };

    let _ = fs::remove_file(&stack_file);
    if let Some(shop) = shop {
        shop.stop().await;
    }
    if let Some(servers) = servers {
        servers.stop().await;
    }
    outcome.map(|()| true)
}

fn lock(dir: &Path) -> Result<File> {
    let file = fs::create_dir_all(dir).and_then(|()| File::create(dir.join("lock")));
    let file = file.with_context(|| {
        format!("cannot write to {}; pass another folder with --data-dir", dir.display())
    })?;
    file.try_lock().map_err(|_| anyhow!("a stack is already running in {}; for a second one, pass another --data-dir and --port", dir.display()))?;
    Ok(file)
}

async fn plan(args: &Args, dir: &Path, address: SocketAddr, servers: &Servers) -> Result<Plan> {
    let mut wiring = servers.wiring(None).await?;
    if variable("OTEL_EXPORTER_OTLP_ENDPOINT")
        .or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        .is_some()
    {
        wiring.otlp_url = None;
    }
    let mut plan = Plan::new(std::env::current_exe()?, dir, wiring).set("SAGASHOP_LAB", args.lab);
    plan.env.extend(OVERRIDES.iter().filter_map(|name| Some((name.to_string(), variable(name)?))));
    Ok(Plan { replicas: args.replicas.into(), public_address: Some(address), ..plan })
}

async fn supervise(servers: &Servers, shop: &Shop) -> Result<()> {
    for service in ServiceName::iter() {
        shop.wait_for(service, "/healthz").await?;
    }
    // A stored fault, or a provider that is not ours, can keep the shop unready. `/readyz` will say so.
    let faults = Client::new(shop.stack.clone())?.faults().await.unwrap_or_default();
    if !faults.is_empty() {
        eprintln!("Faults from the last run are still in force; `sagashop fault stop` ends them.");
    } else if variable("SAGASHOP_PROVIDER_URL").is_none() {
        shop.ready().await?;
    }
    let mut pids: Vec<_> =
        shop.processes().chain(servers.processes()).map(|process| process.pids()).collect();
    shop.write_stack_file(servers.processes())?;
    println!("{}", welcome(servers, shop));
    loop {
        select_all(pids.iter_mut().map(|pid| Box::pin(pid.changed()))).await.0?;
        // A full disk is no reason to stop the shop.
        let write = || shop.write_stack_file(servers.processes());
        if let Err(error) = write() {
            tracing::warn!("{} is out of date until it can be written: {error:#}", StackFile::NAME);
            while write().is_err() {
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

fn welcome(Servers { rabbitmq, jaeger, .. }: &Servers, shop: &Shop) -> String {
    let StackFile { url, operator_token, .. } = &shop.stack;
    format!(
        r#"
Sagashop is ready. Ctrl-C stops it.

  Shop        {url}
  Operations  {}
  API         {url}/docs
  Jaeger      {}
  RabbitMQ    {} ({} / {})
  Logs        {}

Place an order:

  curl {url}/api/orders -H 'Prefer: wait=10' -H 'Content-Type: application/json' \
    -d '{{"items": [{{"sku": "MUG", "quantity": 2}}], "payment_method": "pm_card_visa"}}'
"#,
        sign_in_link(url, operator_token),
        jaeger
            .as_ref()
            .map_or("none: conda-forge has no Jaeger for this platform", |jaeger| &jaeger.url),
        rabbitmq.management_url,
        rabbitmq.user,
        rabbitmq.password,
        shop.dir.join("logs").display(),
    )
}
