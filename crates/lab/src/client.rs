//! The shop's public API, as the operator.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use contracts::api::{
    History, NewOrder, Order, Page, ProblemDocument, ServiceStatus, Settlement, Stock,
};
use contracts::{Fault, FaultRecord, OrderId, Sku, StackFile};
use futures::{Stream, TryStreamExt, stream};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use uuid::Uuid;

const PAGE_SIZE: usize = 1000;

#[derive(Clone)]
pub struct Client {
    pub stack: Arc<StackFile>,
    pub(crate) http: reqwest::Client,
}

impl Client {
    pub fn new(stack: StackFile) -> Result<Self> {
        let http =
            reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(30)).build()?;
        Ok(Self { stack: Arc::new(stack), http })
    }

    /// A request with no credentials.
    pub fn guest(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.stack.url))
    }

    pub fn operator(&self, method: Method, path: &str) -> RequestBuilder {
        self.guest(method, path).bearer_auth(&self.stack.operator_token)
    }

    /// The body of a success; or else the problem, as an error.
    pub async fn answer<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = request.send().await.with_context(|| {
            format!("no answer from the stack at {}; is it up?", self.stack.url)
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.json().await?);
        }
        match response.json::<ProblemDocument>().await {
            Ok(problem) => bail!("{status}: {}", problem.detail),
            Err(_) => bail!("{status}"),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.answer(self.operator(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.answer(self.operator(Method::POST, path).json(body)).await
    }

    /// Every item of a list, with one page in memory at a time.
    pub fn list<'a, T: DeserializeOwned + 'a>(
        &'a self,
        path: &'a str,
    ) -> impl Stream<Item = Result<T>> + 'a {
        let pages =
            stream::try_unfold(Some(None), move |cursor: Option<Option<String>>| async move {
                let Some(after) = cursor else { return anyhow::Ok(None) };
                let request = self
                    .operator(Method::GET, path)
                    .query(&[("limit", Some(PAGE_SIZE.to_string())), ("after", after)]);
                let page: Page<T> =
                    self.answer(request).await.with_context(|| format!("cannot read {path}"))?;
                Ok(Some((stream::iter(page.items.into_iter().map(Ok)), page.next.map(Some))))
            });
        pages.try_flatten()
    }

    /// Places an order, and waits up to `wait` seconds for its outcome.
    pub async fn place(&self, order: &NewOrder, key: Option<&str>, wait: u32) -> Result<Order> {
        let key = key.map_or_else(|| Uuid::new_v4().to_string(), str::to_owned);
        let request = self.guest(Method::POST, "/api/orders").header("idempotency-key", key);
        self.answer(request.header("prefer", format!("wait={wait}")).json(order)).await
    }

    pub async fn order(&self, id: OrderId) -> Result<Order> {
        self.get(&format!("/api/orders/{id}")).await
    }

    pub async fn cancel(&self, id: OrderId) -> Result<Order> {
        self.answer(self.guest(Method::POST, &format!("/api/orders/{id}/cancel"))).await
    }

    pub async fn history(&self, id: OrderId) -> Result<History> {
        self.get(&format!("/api/orders/{id}/history")).await
    }

    /// Waits until the order is settled, or needs an operator.
    pub async fn settled(&self, order: &Order) -> Result<Order> {
        let patience = (order.deadline - order.placed_at).to_std()? + Duration::from_secs(30);
        let is_over = |order: &Order| order.settlement != Settlement::Pending;
        let settled = eventually(patience, || async {
            Ok(Some(self.order(order.id).await?).filter(is_over))
        });
        settled.await.with_context(|| format!("order {} did not settle", order.id))
    }

    /// Waits until no order's settlement is pending.
    pub async fn all_settled(&self, patience: Duration) -> Result<()> {
        let unsettled = || self.get::<Page<IgnoredAny>>("/api/orders?settlement=pending&limit=1");
        eventually(patience, || async { Ok(unsettled().await?.items.is_empty().then_some(())) })
            .await
            .context("orders are still unsettled")
    }

    pub async fn stock(&self, sku: &Sku) -> Result<Stock> {
        self.get(&format!("/api/stock/{sku}")).await
    }

    pub async fn put_product(
        &self,
        sku: &Sku,
        name: &str,
        price: i64,
        retired: bool,
    ) -> Result<()> {
        let product = json!({"name": name, "price": price, "retired": retired});
        self.answer::<IgnoredAny>(
            self.operator(Method::PUT, &format!("/api/products/{sku}")).json(&product),
        )
        .await
        .map(drop)
    }

    pub async fn receive(&self, sku: &Sku, quantity: i64, key: &str) -> Result<Stock> {
        let request = self
            .operator(Method::POST, &format!("/api/stock/{sku}/receipts"))
            .header("idempotency-key", key);
        self.answer(request.json(&json!({"quantity": quantity}))).await
    }

    pub async fn status(&self) -> Result<Vec<ServiceStatus>> {
        Ok(self.get::<Page<_>>("/api/status").await?.items)
    }

    pub async fn faults(&self) -> Result<Vec<FaultRecord>> {
        Ok(self.get::<Page<_>>("/api/lab/faults").await?.items)
    }

    pub async fn start_fault(&self, fault: &Fault) -> Result<FaultRecord> {
        let record = self.post("/api/lab/faults", fault).await?;
        if let Fault::PausedConsumer { service } = fault {
            let runs = |replica: &ServiceStatus| {
                replica.service == *service && replica.problems.is_empty()
            };
            eventually(Duration::from_secs(10), || async {
                Ok((!self.status().await?.iter().any(runs)).then_some(()))
            })
            .await?;
        }
        Ok(record)
    }

    /// Stops the faults of one kind and target, or of any, and returns them.
    pub async fn stop_faults(
        &self,
        kind: Option<&str>,
        target: Option<&str>,
    ) -> Result<Vec<FaultRecord>> {
        let request = self
            .operator(Method::DELETE, "/api/lab/faults")
            .query(&[("kind", kind), ("target", target)]);
        Ok(self.answer::<Page<_>>(request).await?.items)
    }

    pub async fn stop_fault(&self, fault: &Fault) -> Result<()> {
        self.stop_faults(Some(fault.kind()), Some(&fault.target())).await.map(drop)
    }
}

/// Asks until there is an answer. An error counts as "not yet", and the last one is reported.
pub async fn eventually<T, F: Future<Output = Result<Option<T>>>>(
    patience: Duration,
    mut ask: impl FnMut() -> F,
) -> Result<T> {
    let started = Instant::now();
    loop {
        match ask().await {
            Ok(Some(answer)) => return Ok(answer),
            Ok(None) if started.elapsed() > patience => bail!("gave up after {patience:?}"),
            Err(error) if started.elapsed() > patience => {
                return Err(error.context(format!("gave up after {patience:?}")));
            }
            _ => {
                tokio::time::sleep(
                    (started.elapsed() / 4)
                        .clamp(Duration::from_millis(10), Duration::from_millis(200)),
                )
                .await
            }
        }
    }
}
