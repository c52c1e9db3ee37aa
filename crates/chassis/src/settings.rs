use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use contracts::{ServiceName, StackFile};
use serde::Deserialize;

/// Each field is set by the environment variable `SAGASHOP_<FIELD>`. See docs/settings.md.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub listen: SocketAddr,
    pub database_url: Option<String>,
    pub database_password_file: Option<PathBuf>,
    /// One for each node of a cluster.
    pub amqp_url: Vec<String>,
    pub amqp_password_file: Option<PathBuf>,
    pub amqp_ca_file: Option<PathBuf>,
    pub data_dir: PathBuf,
    pub operator_token: Option<String>,
    pub lab: bool,

    // One for each replica. A name that resolves to several addresses counts as several.
    pub order_url: Vec<String>,
    pub inventory_url: Vec<String>,
    pub payment_url: Vec<String>,
    pub orchestrator_url: Vec<String>,
    pub web_url: Vec<String>,
    pub provider_url: Option<String>,
    pub provider_key: Option<String>,
    // As the user's browser reaches them.
    pub public_url: String,
    pub jaeger_url: Option<String>,

    pub traces_per_second: Option<u32>,
    pub max_unsettled: i64,
    pub max_batch: usize,
    pub workers: usize,
    pub relay: Relay,
    #[serde(with = "humantime_serde")]
    pub retention: Duration,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relay {
    Handover,
    Cdc,
}

impl Default for Settings {
    fn default() -> Self {
        let bus = sagabus::Config::new("");
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            database_url: None,
            database_password_file: None,
            amqp_url: Vec::new(),
            amqp_password_file: None,
            amqp_ca_file: None,
            data_dir: ".sagashop".into(),
            operator_token: None,
            lab: false,
            order_url: Vec::new(),
            inventory_url: Vec::new(),
            payment_url: Vec::new(),
            orchestrator_url: Vec::new(),
            web_url: Vec::new(),
            provider_url: None,
            provider_key: None,
            public_url: String::new(),
            jaeger_url: None,
            traces_per_second: None,
            max_unsettled: 5000,
            max_batch: bus.max_batch,
            workers: bus.workers,
            relay: Relay::Handover,
            retention: bus.retention,
        }
    }
}

impl Settings {
    /// An empty variable counts as unset, because that is how Compose passes one on.
    pub fn from_env() -> anyhow::Result<Self> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let variables: Vec<_> = variables
            .map(|(name, value)| (name, value.trim().to_owned()))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let read = |variables: &[(String, String)]| {
            envy::prefixed("SAGASHOP_").from_iter::<_, Self>(variables.to_vec())
        };
        // One at a time first, so that the error can name its variable.
        for variable in &variables {
            read(std::slice::from_ref(variable))
                .with_context(|| format!("{} is not valid", variable.0))?;
        }
        let mut settings = read(&variables)?;
        let Self { public_url, jaeger_url, provider_url, .. } = &mut settings;
        for url in [public_url].into_iter().chain(jaeger_url).chain(provider_url) {
            url.truncate(url.trim_end_matches('/').len());
        }
        if let Some(file) = &settings.database_password_file {
            crate::password_file::apply(file, &mut settings.database_url)?;
        }
        if let Some(file) = &settings.amqp_password_file {
            crate::password_file::apply(file, &mut settings.amqp_url)?;
        }
        Ok(settings)
    }

    pub fn urls_of(&self, service: ServiceName) -> anyhow::Result<&[String]> {
        let urls = match service {
            ServiceName::Order => &self.order_url,
            ServiceName::Inventory => &self.inventory_url,
            ServiceName::Payment => &self.payment_url,
            ServiceName::Orchestrator => &self.orchestrator_url,
            ServiceName::Web => &self.web_url,
            ServiceName::Provider => self.provider_url.as_slice(),
        };
        match urls {
            [] => Err(anyhow!("set SAGASHOP_{}_URL", service.to_string().to_uppercase())),
            urls => Ok(urls),
        }
    }

    /// The provider's base URL and secret key.
    pub fn provider(&self) -> anyhow::Result<(&str, &str)> {
        Ok((&self.urls_of(ServiceName::Provider)?[0], self.provider_key()?))
    }

    /// How a client that shares these settings reaches the stack.
    pub fn stack(&self) -> anyhow::Result<StackFile> {
        let (provider_url, provider_key) = self.provider()?;
        Ok(StackFile {
            url: self.urls_of(ServiceName::Web)?[0].clone(),
            operator_token: crate::token::operator_token(self)?,
            amqp_url: self.amqp_url.first().cloned().unwrap_or_default(),
            provider_url: provider_url.to_owned(),
            provider_key: provider_key.to_owned(),
            ..StackFile::default()
        })
    }

    pub fn provider_key(&self) -> anyhow::Result<&str> {
        self.provider_key.as_deref().context("set SAGASHOP_PROVIDER_KEY")
    }
}
