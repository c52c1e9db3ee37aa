//! The part of Stripe's v1 API that payment uses.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use chassis::{Chassis, telemetry};
use contracts::{CURRENCY, Charge, OrderId};
use opentelemetry::metrics::Histogram;
use opentelemetry::{KeyValue, global};
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response, StatusCode};
use sagabus::{Health, Outage};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::provider::{Codes, Error, Intent, Provider, Refund};

/// Without this, the account's own version applies, and newer ones refuse `payment_method_types`.
const API_VERSION: &str = "2025-08-27.basil";
const PART: &str = "provider";
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Stripe {
    client: Client,
    /// For a provider without TLS that speaks HTTP/2, as the sandbox does.
    h2c_client: Arc<OnceLock<Client>>,
    url: String,
    key: String,
    health: Health,
    latency: Histogram<f64>,
}

impl Provider for Stripe {
    async fn create_intent(&self, order_id: OrderId, charge: &Charge) -> Result<Intent, Error> {
        let (amount, order_id) = (charge.amount.get().to_string(), order_id.to_string());
        let form = [
            ("amount", amount.as_str()),
            ("currency", CURRENCY),
            ("payment_method", charge.payment_method.expose()),
            ("payment_method_types[]", "card"),
            ("metadata[order_id]", &order_id),
        ];
        self.call(Method::POST, "/v1/payment_intents", "", |request| request.form(&form)).await
    }

    async fn confirm_intent(&self, id: &str) -> Result<Intent, Error> {
        self.call(Method::POST, "/v1/payment_intents/{id}/confirm", id, |request| request.body(""))
            .await
    }

    async fn cancel_intent(&self, id: &str) -> Result<Intent, Error> {
        self.call(Method::POST, "/v1/payment_intents/{id}/cancel", id, |request| request.body(""))
            .await
    }

    async fn retrieve_intent(&self, id: &str) -> Result<Intent, Error> {
        self.call(Method::GET, "/v1/payment_intents/{id}", id, |request| request).await
    }

    async fn refund_the_rest(
        &self,
        order_id: OrderId,
        intent: &str,
        key: &str,
    ) -> Result<Refund, Error> {
        let form = [("payment_intent", intent), ("metadata[order_id]", &order_id.to_string())];
        self.call(Method::POST, "/v1/refunds", "", |request| {
            request.header("idempotency-key", key).form(&form)
        })
        .await
    }

    async fn list_refunds(&self, intent: &str) -> Result<Vec<Refund>, Error> {
        #[derive(Deserialize)]
        struct List {
            data: Vec<Refund>,
        }
        let query = [("payment_intent", intent), ("limit", "100")];
        Ok(self
            .call::<List>(Method::GET, "/v1/refunds", "", |request| request.query(&query))
            .await?
            .data)
    }
}

impl Stripe {
    pub fn start(chassis: &Chassis) -> anyhow::Result<Self> {
        let (url, key) = chassis.settings.provider()?;
        let meter = global::meter("sagashop");
        let latency = meter.f64_histogram("sagashop.provider.call").with_unit("s");
        let stripe = Self {
            client: client().build()?,
            h2c_client: Arc::default(),
            url: url.to_owned(),
            key: key.to_owned(),
            health: chassis.bus.health().clone(),
            latency: latency
                .with_description("Calls to the provider")
                .with_boundaries(telemetry::SECONDS.into())
                .build(),
        };
        stripe.health.starting(PART);
        tokio::spawn(stripe.clone().probe());
        Ok(stripe)
    }

    /// Only this clears an outage, so that readiness does not flicker with each call.
    async fn probe(self) {
        loop {
            if self.health.is_down(PART) {
                let listing =
                    self.call::<IgnoredAny>(Method::GET, "/v1/payment_intents", "", |request| {
                        request.query(&[("limit", 1)])
                    });
                match listing.await {
                    Ok(_) => {
                        self.health.up(PART);
                        self.try_h2c().await;
                    }
                    Err(Error::Refused { code } | Error::Declined { code }) => {
                        self.health.down(PART, format!("does not answer as Stripe does ({code})"));
                    }
                    Err(Error::Unavailable { outage, .. }) => self.health.down(PART, outage.cause),
                }
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// With TLS, the handshake agrees on HTTP/2. Without, the only way to know is to try.
    async fn try_h2c(&self) {
        if self.url.starts_with("http:")
            && let Ok(client) = client().http2_prior_knowledge().build()
            && client.head(&self.url).send().await.is_ok()
        {
            let _ = self.h2c_client.set(client);
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        template: &'static str,
        id: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, Error> {
        let url = format!("{}{}", self.url, template.replace("{id}", id));
        let request = self
            .h2c_client
            .get()
            .unwrap_or(&self.client)
            .request(method, url)
            .bearer_auth(&self.key);
        let request = fill(request.header("stripe-version", API_VERSION));
        let started = Instant::now();
        let outcome = match telemetry::send(request, Some(template)).await {
            Ok(response) if response.status().is_success() => {
                response.json().await.map_err(|_| unavailable("gave no whole answer"))
            }
            Ok(response) => Err(Box::pin(self.classify(response)).await),
            Err(error) if error.is_connect() => Err(self.down("cannot be reached")),
            Err(error) if error.is_timeout() => Err(self.down("does not answer in time")),
            Err(_) => Err(unavailable("gave no whole answer")),
        };
        let result = match &outcome {
            Ok(_) => "ok",
            Err(Error::Refused { .. } | Error::Declined { .. }) => "refused",
            Err(Error::Unavailable { .. }) => "unavailable",
        };
        self.latency.record(
            started.elapsed().as_secs_f64(),
            &[KeyValue::new("path", template), KeyValue::new("result", result)],
        );
        outcome
    }

    async fn classify(&self, response: Response) -> Error {
        #[derive(Deserialize)]
        struct Body {
            error: Codes,
        }
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let retry_after = Duration::from_secs(
            header("retry-after").and_then(|seconds| seconds.parse().ok()).unwrap_or(0).min(60),
        );
        let advice = header("stripe-should-retry").and_then(|advice| advice.parse().ok());
        // Whatever the advice, a 5xx may have moved money, and a 429 says nothing about the card.
        let is_undecided = status.is_server_error()
            || status == StatusCode::TOO_MANY_REQUESTS
            || advice.unwrap_or(status == StatusCode::CONFLICT);
        let replayed = header("idempotent-replayed") == Some("true");

        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return self.down("refuses our key; check SAGASHOP_PROVIDER_KEY");
        }
        // Until the probe has passed, a 404 may be about a wrong URL, and not about the card.
        if status == StatusCode::NOT_FOUND && self.health.is_down(PART) {
            return unavailable("answered 404; check SAGASHOP_PROVIDER_URL");
        }
        if is_undecided {
            let outage = Outage { cause: format!("the provider answered {status}"), retry_after };
            return Error::Unavailable { outage, replayed };
        }
        match response.json::<Body>().await {
            Ok(body) => match body.error.best().unwrap_or(format!("status {}", status.as_u16())) {
                code if status == StatusCode::PAYMENT_REQUIRED => Error::Declined { code },
                code => Error::Refused { code },
            },
            // A wrong URL, or a proxy's error page, must not pass for a declined card.
            Err(_) => self.down(&format!("answered {status}, and not as Stripe does")),
        }
    }

    fn down(&self, cause: &str) -> Error {
        self.health.down(PART, format!("the provider {cause}"));
        unavailable(cause)
    }
}

fn client() -> ClientBuilder {
    let client = Client::builder().timeout(TIMEOUT).connect_timeout(Duration::from_secs(3));
    // The API never redirects, and the bus does the retrying.
    let client = client.redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    // With HTTP/2 all calls share one connection, so one that has gone silent must be noticed.
    client.http2_keep_alive_interval(Duration::from_secs(2)).http2_keep_alive_timeout(TIMEOUT)
}

fn unavailable(cause: &str) -> Error {
    Error::Unavailable { outage: Outage::new(format!("the provider {cause}")), replayed: false }
}
