//! A throwaway stack, with a proxy on each wire that chaos breaks.

use std::path::PathBuf;

use anyhow::Result;
use contracts::{ServiceName, StackFile};
use devstack::{Plan, Proxy, Servers, Shop, WalLevel};
use tempfile::TempDir;

use super::Options;
use crate::Client;

pub struct Rig {
    pub client: Client,
    pub shop: Shop,
    pub servers: Servers,
    pub to_postgres: Proxy,
    pub to_rabbitmq: Proxy,
    pub to_provider: Proxy,
    /// Last, so that the processes are gone before their folder is.
    dir: TempDir,
}

impl Rig {
    pub async fn start(options: &Options) -> Result<Self> {
        let dir = TempDir::with_prefix("sagashop-chaos-")?;
        let servers = Servers::start(dir.path(), WalLevel::from_env()).await?;
        let (to_postgres, to_rabbitmq) = (
            Proxy::start(servers.postgres.port).await?,
            Proxy::start(servers.rabbitmq.port).await?,
        );
        let mut wiring = servers.wiring(None).await?;
        wiring.database_urls.values_mut().for_each(|url| *url = to_postgres.reroute(url));
        wiring.amqp_url = to_rabbitmq.reroute(&wiring.amqp_url);

        let plan =
            Plan { replicas: options.replicas, ..Plan::new(&options.binary, dir.path(), wiring) };
        let provider = plan.address(ServiceName::Provider, 1)?;
        let to_provider = Proxy::start(provider.port()).await?;
        let shop = Shop::spawn(
            &plan
                .set("SAGASHOP_LAB", true)
                .set("SAGASHOP_PROVIDER_URL", format!("http://127.0.0.1:{}", to_provider.port)),
        )?;
        shop.ready().await?;
        shop.write_stack_file(servers.processes())?;
        let client = Client::new(StackFile {
            provider_url: format!("http://{provider}"),
            ..shop.stack.clone()
        })?;
        Ok(Self { client, shop, servers, to_postgres, to_rabbitmq, to_provider, dir })
    }

    /// Leaves the databases and logs behind, for `sagashop up --data-dir`.
    pub fn keep_evidence(&mut self) -> PathBuf {
        self.dir.disable_cleanup(true);
        self.dir.path().to_owned()
    }

    pub async fn stop(self) {
        self.shop.stop().await;
        self.servers.stop().await;
    }
}
