//! How not to do it, for comparison: calls in a row, a timeout taken for failure, and nothing
//! stored until the end. Lab mode only.

use std::time::Duration;

use chassis::http::{Problem, Upstream};
use chassis::{Chassis, telemetry};
use chrono::Utc;
use contracts::api::{Settlement, Status};
use contracts::{CURRENCY, Message, Reason, ServiceName};
use sagabus::Context;

use crate::pricing::Placement;
use crate::rules::{Input, Order};
use crate::store;

const CHARGE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct NaiveCheckout {
    chassis: Chassis,
    inventory: Upstream,
    client: reqwest::Client,
}

impl NaiveCheckout {
    pub fn new(chassis: &Chassis) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().timeout(CHARGE_TIMEOUT).build()?;
        Ok(Self {
            chassis: chassis.clone(),
            inventory: chassis.upstream(ServiceName::Inventory)?,
            client,
        })
    }

    pub async fn run(&self, placement: Placement) -> Result<Order, Problem> {
        let pool = self.chassis.bus.pool();
        let mut state =
            store::load(&mut *pool.acquire().await?, &[&Input::Place(placement.clone())]).await?;
        if let Some(earlier) = state.placed_with(&placement.key) {
            return Ok(placement.repeating(earlier.clone())?);
        }
        let order = placement.price(
            &state.prices,
            Utc::now(),
            Context::new(placement.id.0).trace.parent,
        )?;

        let reason = self.check_out(&order, &placement).await.err();

        let status = if reason.is_some() { Status::Cancelled } else { Status::Confirmed };
        let now = Some(Utc::now());
        let order = Order {
            status,
            reason,
            decided_at: now,
            settled_at: now,
            settlement: Settlement::Done,
            ..order
        };
        state.orders.put(order.id, order.clone());
        let saved = async { store::save(&mut *pool.acquire().await?, &state.orders).await };
        saved.await.map_err(|_| Problem::unknown_outcome("the order could not be stored"))?;
        Ok(order)
    }

    async fn check_out(&self, order: &Order, placement: &Placement) -> Result<(), Reason> {
        let order_id = order.id;
        match self
            .tell_inventory(Message::ReserveStock { order_id, lines: placement.lines.clone() })
            .await
        {
            Some(Message::StockReserved { .. }) => {}
            _ => return Err(Reason::OutOfStock),
        }
        // The flaw: no answer is taken for "no money moved".
        let charged = self.charge(order, placement).await;
        let next = if charged.is_ok() {
            Message::CommitStock { order_id }
        } else {
            Message::ReleaseStock { order_id }
        };
        self.tell_inventory(next).await;
        charged
    }

    async fn tell_inventory(&self, command: Message) -> Option<Message> {
        self.inventory.post("/lab/commands", &command).await.ok()
    }

    async fn charge(&self, order: &Order, placement: &Placement) -> Result<(), Reason> {
        let (url, key) = self.chassis.settings.provider().map_err(|_| Reason::PaymentDeclined)?;
        let request =
            self.client.post(format!("{url}/v1/payment_intents")).bearer_auth(key).form(&[
                ("amount", order.total.get().to_string().as_str()),
                ("currency", CURRENCY),
                ("payment_method", placement.payment_method.expose()),
                ("metadata[order_id]", &order.id.to_string()),
                ("confirm", "true"),
            ]);
        match telemetry::send(request, Some("/v1/payment_intents")).await {
            Ok(response) if response.status().is_success() => Ok(()),
            Err(error) if error.is_timeout() => Err(Reason::DeadlinePassed),
            _ => Err(Reason::PaymentDeclined),
        }
    }
}
