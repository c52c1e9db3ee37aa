//! Servers that the tests share, and a shop of its own for each test.

use std::io::Write;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use contracts::api::{NewOrder, Order};
use contracts::{ServiceName, Sku, Style};
use devstack::{Plan, Process, Servers, Shop, WalLevel, Wiring};
use lab::audit::{Told, audit};
use lab::load::{item, new_order};
use lab::{Client, eventually};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::process::Command;
use tokio::sync::Mutex;
use uuid::Uuid;

pub const BINARY: &str = env!("CARGO_BIN_EXE_sagashop");
/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const PRICE: i64 = 1000;

pub struct SharedServers {
    servers: Servers,
    /// After the servers, so that they are gone before their folder is.
    dir: TempDir,
}

impl Deref for SharedServers {
    type Target = Servers;

    fn deref(&self) -> &Servers {
        &self.servers
    }
}

/// The first test to ask starts the servers, and the last to finish stops them.
pub async fn servers() -> Result<Arc<SharedServers>> {
    static RUNNING: Mutex<Weak<SharedServers>> = Mutex::const_new(Weak::new());
    let mut running = RUNNING.lock().await;
    if let Some(servers) = running.upgrade() {
        return Ok(servers);
    }
    let dir = scratch()?;
    let servers = Arc::new(SharedServers {
        servers: Servers::start(dir.path(), WalLevel::Logical).await?,
        dir,
    });
    *running = Arc::downgrade(&servers);
    Ok(servers)
}

pub fn scratch() -> Result<TempDir> {
    Ok(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?)
}

/// A name that no other test has, for databases and virtual hosts.
pub fn unique() -> String {
    format!("t{}", &Uuid::new_v4().simple().to_string()[..12])
}

/// Waits until the check holds.
pub async fn until<F: Future<Output = Result<bool>>>(mut check: impl FnMut() -> F) -> Result<()> {
    eventually(PATIENCE, || futures::TryFutureExt::map_ok(check(), |holds| holds.then_some(())))
        .await
}

/// Databases, a virtual host and a folder, on which a shop can be started.
pub struct Site {
    pub servers: Arc<SharedServers>,
    pub tenant: String,
    pub plan: Plan,
}

impl Site {
    pub async fn new() -> Result<Self> {
        let (servers, tenant) = (servers().await?, unique());
        let plan = Plan::new(
            BINARY,
            servers.dir.path().join(&tenant),
            servers.wiring(Some(&tenant)).await?,
        );
        Ok(Self { servers, tenant, plan })
    }

    pub fn set(self, variable: &str, value: impl ToString) -> Self {
        Self { plan: self.plan.set(variable, value), ..self }
    }

    pub fn wiring(&mut self) -> &mut Wiring {
        &mut self.plan.wiring
    }

    /// Starts the services, and waits for none.
    pub fn spawn(self) -> Result<TestShop> {
        let shop = Shop::spawn(&self.plan)?;
        shop.write_stack_file([])?;
        Ok(TestShop { client: Client::new(shop.stack.clone())?, shop, site: self })
    }

    pub async fn start(self) -> Result<TestShop> {
        let shop = self.spawn()?;
        shop.shop.ready().await?;
        Ok(shop)
    }
}

pub struct TestShop {
    pub client: Client,
    pub shop: Shop,
    pub site: Site,
}

impl Deref for TestShop {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl TestShop {
    pub async fn start() -> Result<Self> {
        Site::new().await?.start().await
    }

    pub async fn in_lab_mode() -> Result<Self> {
        Site::new().await?.set("SAGASHOP_LAB", true).start().await
    }

    /// For tests that read traces back, which cannot run on a platform without Jaeger.
    pub fn lacks_jaeger(&self) -> bool {
        let lacks = self.site.servers.jaeger.is_none();
        if lacks {
            // Not `eprintln!`, which the test runner hides.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let _ =
                writeln!(std::io::stderr(), "no Jaeger on this platform: {test} checks no trace");
        }
        lacks
    }

    /// A new product that costs [`PRICE`].
    pub async fn product(&self, in_stock: i64) -> Result<Sku> {
        let sku: Sku = unique().parse().map_err(anyhow::Error::msg)?;
        self.put_product(&sku, "Test product", PRICE, false).await?;
        self.receive(&sku, in_stock, &unique()).await?;
        Ok(sku)
    }

    /// Places an order, and waits until it is settled.
    pub async fn buy(&self, order: &NewOrder) -> Result<Order> {
        self.settled(&self.place(order, None, 0).await?).await
    }

    pub fn process(&self, service: ServiceName) -> &Process {
        &self.shop.replicas(service)[0]
    }

    pub async fn database(&self, service: ServiceName) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.stack.database_urls[&service]).await?)
    }

    pub fn log(&self, service: ServiceName) -> Result<String> {
        Ok(std::fs::read_to_string(self.dir().join(format!("logs/{service}.log")))?)
    }

    /// Puts bytes straight into a service's queue.
    pub async fn deliver(&self, service: ServiceName, body: &[u8]) -> Result<()> {
        let connection =
            lapin::Connection::connect(&self.stack.amqp_url, Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        let queue = service.to_string().into();
        channel
            .basic_publish("".into(), queue, Default::default(), body, Default::default())
            .await?
            .await?;
        Ok(())
    }

    pub async fn metric(&self, service: ServiceName, series: &str) -> Result<f64> {
        metric_at(&self.stack.service_urls[&service][0], series).await
    }

    pub fn dir(&self) -> PathBuf {
        self.shop.dir.clone()
    }

    /// Waits until every order is settled, and asserts the six guarantees.
    pub async fn assert_sound(&self) -> Result<()> {
        self.all_settled(PATIENCE).await?;
        let report = audit(self, &Told::default()).await?;
        assert!(
            report.holds() && report.in_flight == 0 && report.needs_attention.is_empty(),
            "{report}"
        );
        Ok(())
    }
}

/// An order for one unit.
pub fn one(sku: &Sku, card: &str, style: Style) -> NewOrder {
    new_order(vec![item(sku.clone(), 1)], card, style, None)
}

/// The value of one series, written as `/metrics` writes it.
pub async fn metric_at(url: &str, series: &str) -> Result<f64> {
    let text = reqwest::get(format!("{url}/metrics")).await?.text().await?;
    let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    Ok(value.with_context(|| format!("no {series} in\n{text}"))?.parse()?)
}

pub fn command(data_dir: &Path, arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' ')).env("SAGASHOP_DATA_DIR", data_dir).kill_on_drop(true);
    command
}

pub async fn signal(name: &str, pid: u32) -> Result<()> {
    anyhow::ensure!(
        Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().await?.success()
    );
    Ok(())
}

/// Runs the program to its end.
pub async fn sagashop(data_dir: &Path, arguments: &str) -> Result<Ran> {
    let Output { status, stdout, stderr } = command(data_dir, arguments).output().await?;
    Ok(Ran { status, stdout: String::from_utf8(stdout)?, stderr: String::from_utf8(stderr)? })
}

pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.status.success(), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.succeeded()).unwrap()
    }

    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.status.success(), "{}", self.stdout);
        self.stderr
    }
}
