//! The three servers together, and a shop's share of them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use contracts::ServiceName;
use futures::future::try_join_all;
use strum::IntoEnumIterator;

use crate::{Jaeger, Postgres, Process, RabbitMq, Tools, WalLevel, files};

const UNFIT_IN_DATA_DIR: &[char] = &['\''];

pub struct Servers {
    pub tools: Tools,
    pub postgres: Postgres,
    pub rabbitmq: RabbitMq,
    /// None on a platform for which conda-forge has no Jaeger.
    pub jaeger: Option<Jaeger>,
}

/// How one shop's services reach the servers.
#[derive(Clone)]
pub struct Wiring {
    pub database_urls: BTreeMap<ServiceName, String>,
    pub amqp_url: String,
    /// Empty without Jaeger.
    pub jaeger_url: String,
    /// None leaves the choice of collector to the `OTEL_*` variables.
    pub otlp_url: Option<String>,
}

impl Servers {
    pub async fn start(dir: &Path, wal_level: WalLevel) -> Result<Self> {
        files::ensure_fit_for_rabbitmq(dir, UNFIT_IN_DATA_DIR)?;
        let tools = Tools::install().await?;
        let [postgres, rabbitmq, jaeger] =
            ["postgres", "rabbitmq", "jaeger"].map(|name| dir.join(name));
        let (postgres, rabbitmq, jaeger) = tokio::try_join!(
            Postgres::start(&tools, &postgres, wal_level),
            RabbitMq::start(&tools, &rabbitmq),
            Jaeger::start(&tools, &jaeger)
        )?;
        Ok(Self { tools, postgres, rabbitmq, jaeger })
    }

    /// A database for each service, and a virtual host. Shops with different tenants share nothing.
    pub async fn wiring(&self, tenant: Option<&str>) -> Result<Wiring> {
        let database = async |service: ServiceName| {
            let name = tenant.map_or(service.to_string(), |tenant| format!("{tenant}_{service}"));
            anyhow::Ok((service, self.postgres.database(&name).await?))
        };
        Ok(Wiring {
            database_urls: try_join_all(ServiceName::iter().map(database))
                .await?
                .into_iter()
                .collect(),
            amqp_url: match tenant {
                Some(tenant) => self.rabbitmq.virtual_host(tenant).await?,
                None => self.rabbitmq.url(),
            },
            jaeger_url: self.jaeger.as_ref().map(|jaeger| jaeger.url.clone()).unwrap_or_default(),
            otlp_url: self.jaeger.as_ref().map(|jaeger| jaeger.otlp_url.clone()),
        })
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let jaeger = self.jaeger.as_ref().map(|jaeger| &jaeger.process);
        [&self.postgres.process, &self.rabbitmq.process].into_iter().chain(jaeger)
    }

    pub async fn stop(&self) {
        futures::future::join_all(self.processes().map(Process::stop)).await;
    }
}
