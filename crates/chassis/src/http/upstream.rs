//! A client of one of our own services, spread over its replicas.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderValue, Method};
use contracts::ServiceName;
use contracts::api::ProblemDocument;
use reqwest::{Client, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use url::{Host, Url};

use super::Problem;
use crate::{Settings, telemetry};

const TIMEOUT: Duration = Duration::from_secs(3);
const RESOLVE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Upstream {
    pub service: ServiceName,
    client: Client,
    replicas: watch::Receiver<Arc<[String]>>,
    turn: Arc<AtomicUsize>,
}

impl Upstream {
    pub(crate) fn new(
        service: ServiceName,
        settings: &Settings,
        operator_token: &str,
    ) -> anyhow::Result<Self> {
        let urls = settings
            .urls_of(service)?
            .iter()
            .map(|url| url.parse())
            .collect::<Result<Vec<Url>, _>>();
        let urls = urls.with_context(|| format!("the URL of {service} is not valid"))?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {operator_token}"))
            .context("the operator token must be ASCII")?;
        bearer.set_sensitive(true);
        let client = Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .no_proxy()
            .http2_prior_knowledge()
            // All requests share one connection, so one that has gone silent must be noticed.
            .http2_keep_alive_interval(Duration::from_secs(2))
            .http2_keep_alive_timeout(TIMEOUT)
            // Services talk plain HTTP on a private network, so there are no certificates to load.
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(2))
            .timeout(TIMEOUT)
            .build()?;
        let (resolved, replicas) = watch::channel(urls.iter().map(origin).collect());
        if urls
            .iter()
            .any(|url| url.scheme() == "http" && matches!(url.host(), Some(Host::Domain(_))))
        {
            tokio::spawn(keep_resolving(urls, resolved));
        }
        Ok(Self { service, client, replicas, turn: Arc::default() })
    }

    /// Sends a request to the next replica that takes the connection.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Problem> {
        let replicas = self.replicas.borrow().clone();
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % replicas.len();
        for replica in replicas[first..].iter().chain(&replicas[..first]) {
            match telemetry::send(
                fill(self.client.request(method.clone(), format!("{replica}{path}"))),
                None,
            )
            .await
            {
                Ok(response) => return Ok(response),
                Err(error) if error.is_connect() => {}
                Err(_) => return Err(self.broke_off(&method)),
            }
        }
        Err(Problem::unavailable(format_args!("the {} service cannot be reached", self.service)))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.read(&Method::GET, self.send(Method::GET, path, |request| request).await?).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Problem> {
        self.read(&Method::POST, self.send(Method::POST, path, |request| request.json(body)).await?)
            .await
    }

    /// One client for each replica.
    pub fn replicas(&self) -> Vec<Self> {
        let only = |replica: &String| watch::channel(Arc::from([replica.clone()])).1;
        self.replicas
            .borrow()
            .iter()
            .map(|replica| Self { replicas: only(replica), ..self.clone() })
            .collect()
    }

    /// The request was sent, and no whole answer came.
    pub fn broke_off(&self, method: &Method) -> Problem {
        let cause = format_args!("the {} service did not answer", self.service);
        if method.is_safe() { Problem::unavailable(cause) } else { Problem::unknown_outcome(cause) }
    }

    async fn read<T: DeserializeOwned>(
        &self,
        method: &Method,
        response: Response,
    ) -> Result<T, Problem> {
        let status = response.status();
        if status.is_success() {
            return response.json().await.map_err(|_| self.broke_off(method));
        }
        let ProblemDocument { detail, field, .. } =
            response.json().await.map_err(|_| self.broke_off(method))?;
        Err(Problem { status, detail, field })
    }
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Under Compose, one name stands for all of a service's containers.
async fn keep_resolving(urls: Vec<Url>, replicas: watch::Sender<Arc<[String]>>) {
    while !replicas.is_closed() {
        let mut found = Vec::new();
        for url in &urls {
            let name = (
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or_default(),
            );
            let addresses = tokio::net::lookup_host(name).await.into_iter().flatten();
            found.extend(
                addresses
                    .filter(|address| address.is_ipv4())
                    .map(|address| format!("http://{address}")),
            );
        }
        found.sort();
        found.dedup();
        replicas.send_replace(if found.is_empty() {
            urls.iter().map(origin).collect()
        } else {
            found.into()
        });
        tokio::time::sleep(RESOLVE_EVERY).await;
    }
}
