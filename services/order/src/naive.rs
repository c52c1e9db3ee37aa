//! How not to do it, for comparison: calls in a row, a timeout taken for failure, and nothing
//! stored until the end. Lab mode only.

use std::time::Duration;

use chassis::http::{Problem, Upstream};
use chassis::{Chassis, telemetry};
use contracts::api::{Settlement, Status};
use contracts::{CURRENCY, Message, Reason, ServiceName};
use sagabus::{Batch, Context, Effects, Failure, Never, Requests, Service};

use crate::pricing::Placement;
use crate::rules::{Input, Order, Reply, State};
use crate::store;

const CHARGE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct NaiveCheckout {
    chassis: Chassis,
    inventory: Upstream,
    client: reqwest::Client,
    orders: Requests<NaiveOrders>,
}

impl NaiveCheckout {
    pub fn new(chassis: &Chassis) -> anyhow::Result<Self> {
        let client = reqwest::Client::builder().timeout(CHARGE_TIMEOUT).build()?;
        Ok(Self {
            chassis: chassis.clone(),
            inventory: chassis.upstream(ServiceName::Inventory)?,
            client,
            orders: chassis.bus.serve(NaiveOrders),
        })
    }

    pub async fn run(&self, placement: Placement) -> Result<Order, Problem> {
        let (context, place) = (Context::new(placement.id.0), || Input::Place(placement.clone()));
        let order = self.orders.submit("PriceOrder", (place(), None), context.clone()).await??;
        if order.id != placement.id {
            return Ok(order);
        }

        let reason = self.check_out(&order, &placement).await.err();

        let status = if reason.is_some() { Status::Cancelled } else { Status::Confirmed };
        let now = Some(self.chassis.bus.now());
        let order = Order {
            status,
            reason,
            decided_at: now,
            settled_at: now,
            settlement: Settlement::Done,
            ..order
        };
        let stored = self.orders.submit("StoreOrder", (place(), Some(order)), context).await;
        Ok(stored.map_err(|_| Problem::unknown_outcome("the order could not be stored"))??)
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

/// Prices a request; or, given the finished order too, stores that.
struct NaiveOrders;

impl Service for NaiveOrders {
    type Message = Never;
    type Timer = Never;
    type Call = Never;
    type Input = (Input, Option<Order>);
    type State = State;
    type Reply = Reply;

    fn name(&self) -> &'static str {
        "naive"
    }

    fn on_message(&self, message: Never, _: &mut Context) -> Option<Self::Input> {
        match message {}
    }

    async fn load(&self, batch: &mut Batch<'_>, inputs: &[&Self::Input]) -> Result<State, Failure> {
        Ok(store::load(batch, &sagabus::column(inputs, |input| &input.0)).await?)
    }

    fn decide(
        &self,
        state: &mut State,
        input: &Self::Input,
        effects: &mut Effects,
    ) -> Result<Reply, Failure> {
        let (Input::Place(placement), finished) = input else { return Err("not an order".into()) };
        Ok(match (state.placed_with(&placement.key), finished) {
            (Some(earlier), _) => placement.repeating(earlier.clone()),
            (None, None) => {
                placement.price(&state.prices, effects.now, effects.context.trace.parent.clone())
            }
            (None, Some(order)) => {
                state.placed.put(placement.key.clone(), order.clone());
                state.orders.put(order.id, order.clone());
                Ok(order.clone())
            }
        })
    }

    async fn save(&self, batch: &mut Batch<'_>, state: &State) -> Result<(), Failure> {
        store::save(batch, state);
        Ok(())
    }
}
