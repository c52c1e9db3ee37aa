//! The routes of orders. They parse, submit an input, and answer.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Body, IdempotencyKey, Paging, Path, Problem, Query, Wait};
use chrono::SubsecRound;
use contracts::api::{self, Links, NewOrder, OrderFilter, Page, Status, Throughput};
use contracts::{CURRENCY, OrderId, Reason, Style};
use opentelemetry::KeyValue;
use opentelemetry::trace::get_active_span;
use sagabus::{Context, Requests, Trace};
use serde::Deserialize;

use crate::admission::Admission;
use crate::naive::NaiveCheckout;
use crate::pricing::{Placement, Refusal};
use crate::rules::{Event, Input, Order};
use crate::waiting::Waiters;
use crate::{Orders, store};

struct App {
    chassis: Chassis,
    requests: Requests<Orders>,
    waiters: Arc<Waiters>,
    admission: Arc<Admission>,
    naive: Option<NaiveCheckout>,
}

pub fn routes(
    chassis: &Chassis,
    requests: Requests<Orders>,
    waiters: Arc<Waiters>,
) -> anyhow::Result<Router> {
    let naive = chassis.settings.lab.then(|| NaiveCheckout::new(chassis)).transpose()?;
    let app = App {
        chassis: chassis.clone(),
        requests,
        waiters,
        admission: Admission::start(chassis),
        naive,
    };
    Ok(Router::new()
        .route("/api/orders", post(place).get(list))
        .route("/api/orders/{id}", get(show))
        .route("/api/orders/{id}/cancel", post(cancel))
        .route("/api/throughput", get(throughput))
        .with_state(Arc::new(app)))
}

async fn place(
    State(app): State<Arc<App>>,
    IdempotencyKey(key): IdempotencyKey,
    Wait(wait): Wait,
    Body(request): Body<NewOrder>,
) -> Result<impl IntoResponse, Problem> {
    let placement = Placement::new(OrderId::generate(), key, request)?;
    let order = match (placement.saga, &app.naive) {
        (Style::Naive, Some(naive)) => naive.run(placement).await?,
        (Style::Naive, None) => {
            return Err(Problem::invalid("saga", "naive is offered in lab mode only"));
        }
        (saga, _) => {
            app.admission.admit(&placement).await?;
            let context = Context::new(placement.id.0).labelled(saga.to_string());
            app.requests.submit("PlaceOrder", Input::Place(placement), context).await??
        }
    };
    get_active_span(|span| {
        if span.is_recording() {
            span.set_attributes([
                KeyValue::new("order.id", order.id.to_string()),
                KeyValue::new("order.saga", order.saga.to_string()),
            ]);
        }
    });
    let order = app.until_decided(order, wait).await;
    Ok((
        StatusCode::ACCEPTED,
        [(LOCATION, format!("/api/orders/{}", order.id))],
        Json(app.present(order)),
    ))
}

async fn show(
    State(app): State<Arc<App>>,
    Path(id): Path<OrderId>,
    Wait(wait): Wait,
) -> Answer<api::Order> {
    let order = app.find(id).await?;
    Ok(Json(app.present(app.until_decided(order, wait).await)))
}

async fn cancel(State(app): State<Arc<App>>, Path(id): Path<OrderId>) -> Answer<api::Order> {
    let mut order = app.find(id).await?;
    if order.status == Status::Pending {
        // The compensations belong in the order's own trace.
        let context = Context {
            trace: trace_of(&order),
            ..Context::new(id.0).labelled(order.saga.to_string())
        };
        let input = Input::Event(id, Event::Cancel(Reason::CustomerRequest));
        order = app.requests.submit("CustomerCancels", input, context).await??;
    }
    match order.status {
        Status::Confirmed => {
            Err(Problem::new(StatusCode::CONFLICT, "the order is confirmed, and that is final"))
        }
        _ => Ok(Json(app.present(order))),
    }
}

async fn list(
    State(app): State<Arc<App>>,
    Query(filter): Query<OrderFilter>,
    Query(paging): Query<Paging<OrderId>>,
) -> Answer<Page<api::Order>> {
    let orders = store::list(app.chassis.bus.pool(), &filter, &paging).await?;
    let with_key = |order: Order| api::Order {
        idempotency_key: Some(order.idempotency_key.clone()),
        ..app.present(order)
    };
    Ok(paging.page(orders.into_iter().map(with_key), |order| order.id))
}

#[derive(Deserialize)]
struct Window {
    seconds: Option<u8>,
}

async fn throughput(
    State(app): State<Arc<App>>,
    Query(window): Query<Window>,
) -> Answer<Page<Throughput>> {
    let seconds = window.seconds.unwrap_or(1).clamp(1, 60);
    Ok(Json(Page {
        items: store::throughput(app.chassis.bus.pool(), seconds.into()).await?,
        next: None,
    }))
}

impl App {
    async fn find(&self, id: OrderId) -> Result<Order, Problem> {
        store::ORDERS
            .get(self.chassis.bus.pool(), &id)
            .await?
            .ok_or_else(|| Problem::not_found("order"))
    }

    /// The order once it is decided, or as it was if `wait` runs out or the service stops.
    async fn until_decided(&self, order: Order, wait: Duration) -> Order {
        let waiting =
            self.chassis.stopping.run_until_cancelled(self.waiters.until_decided(&order, wait));
        waiting.await.flatten().unwrap_or(order)
    }

    fn present(&self, order: Order) -> api::Order {
        let (site, jaeger) = (&self.chassis.settings.public_url, &self.chassis.settings.jaeger_url);
        let trace_id = trace_of(&order).id().map(|id| id.to_string());
        api::Order {
            links: Links {
                this: format!("{site}/api/orders/{}", order.id),
                page: format!("{site}/orders/{}", order.id),
                trace: jaeger
                    .as_ref()
                    .zip(trace_id.as_ref())
                    .map(|(jaeger, id)| format!("{jaeger}/trace/{id}")),
            },
            trace_id,
            id: order.id,
            status: order.status,
            reason: order.reason,
            settlement: order.settlement,
            saga: order.saga,
            items: order.items,
            total: order.total,
            currency: CURRENCY.to_owned(),
            placed_at: order.placed_at,
            deadline: order.deadline,
            decided_at: order.decided_at.map(|at| at.trunc_subsecs(6)),
            settled_at: order.settled_at.map(|at| at.trunc_subsecs(6)),
            idempotency_key: None,
        }
    }
}

fn trace_of(order: &Order) -> Trace {
    Trace { parent: order.traceparent.clone(), state: None }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::invalid(refusal.field, refusal.cause)
    }
}
