//! The list of payments, for the audit.

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use chassis::Chassis;
use chassis::http::{Answer, Paging, Query};
use contracts::OrderId;
use contracts::api::{Page, PaymentRecord};
use sagabus::{Bus, SagaFilter, SagaRecord};

use crate::rules::Payment;

pub fn routes(chassis: &Chassis) -> Router {
    Router::new().route("/api/payments", get(list)).with_state(chassis.bus.clone())
}

async fn list(
    State(bus): State<Bus>,
    Query(paging): Query<Paging<OrderId>>,
) -> Answer<Page<PaymentRecord>> {
    let (after, limit) =
        (Some(paging.after.map(|id| id.0).unwrap_or_default()), paging.fetch().try_into().ok());
    let payments = bus
        .sagas(&SagaFilter {
            name: Some(crate::NAME.into()),
            after,
            limit,
            ..SagaFilter::default()
        })
        .await?;
    let record = |stored: SagaRecord| match serde_json::from_str::<Payment>(&stored.state) {
        Ok(payment) => PaymentRecord {
            order_id: OrderId(stored.id),
            intent: payment.intent().map(str::to_owned),
            state: <&str>::from(payment).to_owned(),
        },
        Err(_) => PaymentRecord {
            order_id: OrderId(stored.id),
            intent: None,
            state: "unreadable".to_owned(),
        },
    };
    Ok(paging.page(payments.into_iter().map(record), |record| record.order_id))
}
