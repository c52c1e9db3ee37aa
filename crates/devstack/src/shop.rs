//! Our own services, each a `sagashop serve` child process.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use contracts::{ServiceName, StackFile};
use futures::future::{join_all, try_join_all};
use strum::IntoEnumIterator;

use crate::http::CLIENT;
use crate::ports::remembered_port;
use crate::{Launch, Process, Wiring, files};

/// What to run.
pub struct Plan {
    /// The `sagashop` program.
    pub binary: PathBuf,
    /// Where the logs, secrets and `stack.json` go.
    pub dir: PathBuf,
    pub wiring: Wiring,
    /// Of order, inventory, payment and the orchestrator.
    pub replicas: usize,
    pub public_address: Option<SocketAddr>,
    /// `SAGASHOP_*` and other variables. They win over those that are set here.
    pub env: BTreeMap<String, String>,
}

impl Plan {
    pub fn new(binary: impl Into<PathBuf>, dir: impl Into<PathBuf>, wiring: Wiring) -> Self {
        Self {
            binary: binary.into(),
            dir: dir.into(),
            wiring,
            replicas: 1,
            public_address: None,
            env: BTreeMap::new(),
        }
    }

    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.env.insert(name.to_owned(), value.to_string());
        self
    }

    /// The address of one replica, which stays the same from run to run.
    pub fn address(&self, service: ServiceName, replica: usize) -> Result<SocketAddr> {
        match self.public_address {
            Some(address) if service == ServiceName::Web => Ok(address),
            _ => {
                let dir = files::private_dir(&self.dir.join("ports"))?;
                Ok((Ipv4Addr::LOCALHOST, remembered_port(&dir, &format!("{service}-{replica}"))?)
                    .into())
            }
        }
    }
}

pub struct Shop {
    pub dir: PathBuf,
    /// Everything but the pids, which change.
    pub stack: StackFile,
    services: BTreeMap<ServiceName, Vec<Process>>,
}

impl Shop {
    /// Starts every process, and waits for none.
    pub fn spawn(plan: &Plan) -> Result<Self> {
        let dir = files::private_dir(&plan.dir)?;
        let logs = files::private_dir(&dir.join("logs"))?;
        let mut addresses = BTreeMap::new();
        for service in ServiceName::iter() {
            let count =
                if ServiceName::PARTICIPANTS.contains(&service) { plan.replicas } else { 1 };
            addresses.insert(
                service,
                (1..=count)
                    .map(|replica| plan.address(service, replica))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        let service_urls: BTreeMap<_, Vec<_>> = addresses
            .iter()
            .map(|(service, all)| (*service, all.iter().map(url).collect()))
            .collect();

        let mut env = BTreeMap::from([
            ("SAGASHOP_OPERATOR_TOKEN".to_owned(), files::secret(&dir, "operator-token")?),
            (
                "SAGASHOP_PROVIDER_KEY".to_owned(),
                format!("sk_test_{}", files::secret(&dir, "provider-key")?),
            ),
            ("SAGASHOP_AMQP_URL".to_owned(), plan.wiring.amqp_url.clone()),
            ("SAGASHOP_JAEGER_URL".to_owned(), plan.wiring.jaeger_url.clone()),
            ("SAGASHOP_PUBLIC_URL".to_owned(), service_urls[&ServiceName::Web][0].clone()),
            // A proxy that is set for the internet must not get the traffic between our own parts.
            (
                "NO_PROXY".to_owned(),
                format!(
                    "127.0.0.1,{}",
                    std::env::var("NO_PROXY").or(std::env::var("no_proxy")).unwrap_or_default()
                ),
            ),
        ]);
        env.extend(service_urls.iter().map(|(service, urls)| {
            (format!("SAGASHOP_{service}_URL").to_uppercase(), urls.join(","))
        }));
        if let Some(otlp_url) = &plan.wiring.otlp_url {
            env.insert("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT".to_owned(), otlp_url.clone());
            env.insert("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL".to_owned(), "http/protobuf".to_owned());
        }
        env.extend(plan.env.clone());

        let mut services = BTreeMap::<_, Vec<_>>::new();
        for (service, addresses) in addresses {
            let name = service.to_string();
            for address in addresses {
                let launch = Launch::new(&plan.binary)
                    .args(["serve", &name])
                    .envs(env.clone())
                    .env("SAGASHOP_LISTEN", address.to_string())
                    .env("SAGASHOP_DATABASE_URL", &plan.wiring.database_urls[&service])
                    .log(logs.join(format!("{name}.log")));
                services.entry(service).or_default().push(Process::spawn(&name, launch)?);
            }
        }
        let stack = StackFile {
            url: service_urls[&ServiceName::Web][0].clone(),
            operator_token: env["SAGASHOP_OPERATOR_TOKEN"].clone(),
            jaeger_url: plan.wiring.jaeger_url.clone(),
            amqp_url: plan.wiring.amqp_url.clone(),
            provider_url: env["SAGASHOP_PROVIDER_URL"].clone(),
            provider_key: env["SAGASHOP_PROVIDER_KEY"].clone(),
            database_urls: plan.wiring.database_urls.clone(),
            service_urls,
            pids: BTreeMap::new(),
        };
        Ok(Self { dir, stack, services })
    }

    /// Waits until every service is ready.
    pub async fn ready(&self) -> Result<()> {
        try_join_all(ServiceName::iter().map(|service| self.wait_for(service, "/readyz")))
            .await
            .map(drop)
    }

    /// Waits until each replica of a service answers this route with success.
    pub async fn wait_for(&self, service: ServiceName, route: &str) -> Result<()> {
        for (process, url) in self.services[&service].iter().zip(&self.stack.service_urls[&service])
        {
            let probe = || async {
                let response = CLIENT.get(format!("{url}{route}")).send().await?;
                ensure!(response.status().is_success(), "{}", response.text().await?);
                Ok(())
            };
            process.wait_until(probe).await?;
        }
        Ok(())
    }

    pub fn replicas(&self, service: ServiceName) -> &[Process] {
        &self.services[&service]
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.services.values().flatten()
    }

    /// Writes `stack.json`, with the pids that the services and these servers have now.
    pub fn write_stack_file<'a>(
        &'a self,
        servers: impl IntoIterator<Item = &'a Process>,
    ) -> Result<()> {
        let mut stack = self.stack.clone();
        for process in self.processes().chain(servers) {
            stack.pids.entry(process.name().to_owned()).or_default().extend(process.pid());
        }
        files::write_private(&self.dir, StackFile::NAME, &serde_json::to_string_pretty(&stack)?)
            .map(drop)
    }

    pub async fn stop(&self) {
        join_all(self.processes().map(Process::stop)).await;
    }
}

fn url(address: &SocketAddr) -> String {
    let host = if address.ip().is_unspecified() {
        IpAddr::from(Ipv4Addr::LOCALHOST)
    } else {
        address.ip()
    };
    format!("http://{}", SocketAddr::new(host, address.port()))
}
