//! The three servers together, and a shop's share of them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use contracts::ServiceName;
use futures::future::try_join_all;
use strum::IntoEnumIterator;

use crate::{Jaeger, Postgres, Process, RabbitMq, Tools};

pub struct Servers {
    pub tools: Tools,
    pub postgres: Postgres,
    pub rabbitmq: RabbitMq,
    pub jaeger: Jaeger,
}

/// How one shop's services reach the servers.
#[derive(Clone)]
pub struct Wiring {
    pub database_urls: BTreeMap<ServiceName, String>,
    pub amqp_url: String,
    pub jaeger_url: String,
    /// None leaves the choice of collector to the `OTEL_*` variables.
    pub otlp_url: Option<String>,
}

impl Servers {
    pub async fn start(dir: &Path) -> Result<Self> {
        let tools = Tools::install().await?;
        let [postgres, rabbitmq, jaeger] =
            ["postgres", "rabbitmq", "jaeger"].map(|name| dir.join(name));
        let (postgres, rabbitmq, jaeger) = tokio::try_join!(
            Postgres::start(&tools, &postgres),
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
            jaeger_url: self.jaeger.url.clone(),
            otlp_url: Some(self.jaeger.otlp_url.clone()),
        })
    }

    pub fn processes(&self) -> [&Process; 3] {
        [&self.postgres.process, &self.rabbitmq.process, &self.jaeger.process]
    }

    pub async fn stop(&self) {
        futures::future::join_all(self.processes().map(Process::stop)).await;
    }
}
