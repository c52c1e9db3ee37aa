//! Decides, once and at the edge, which requests are traced. The rest cost no span anywhere.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use chassis::{Settings, telemetry};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

const DEFAULT_PER_SECOND: u32 = 50;

pub enum Sampler {
    Nothing,
    UpTo(DefaultDirectRateLimiter),
    /// The SDK's sampler alone decides.
    Everything,
}

impl Sampler {
    pub fn new(settings: &Settings) -> Arc<Self> {
        let default =
            telemetry::variable("OTEL_TRACES_SAMPLER").is_none().then_some(DEFAULT_PER_SECOND);
        Arc::new(match settings.traces_per_second.or(default).map(NonZeroU32::new) {
            Some(Some(rate)) => Self::UpTo(RateLimiter::direct(Quota::per_second(rate))),
            Some(None) => Self::Nothing,
            None => Self::Everything,
        })
    }

    fn admits(&self) -> bool {
        match self {
            Self::Nothing => false,
            Self::UpTo(limiter) => limiter.check().is_ok(),
            Self::Everything => true,
        }
    }
}

/// Orders are traced, and whatever else a caller asks for, so that reads do not crowd them out.
pub async fn trace_some(
    State(sampler): State<Arc<Sampler>>,
    request: Request,
    next: Next,
) -> Response {
    let is_order = !request.method().is_safe() && request.uri().path() == "/api/orders";
    match (is_order || request.headers().contains_key("traceparent")) && sampler.admits() {
        true => telemetry::start_trace(request, next).await,
        false => next.run(request).await,
    }
}
