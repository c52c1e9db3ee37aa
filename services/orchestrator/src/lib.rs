//! The orchestrator owns the progress of each order that asks for `orchestration` or `parallel`.
//!
//! It turns events into commands. It only ever asks: the order's own row decides the outcome.

mod http;
pub mod rules;

use chassis::Chassis;
use contracts::ServiceName;

pub async fn run() -> anyhow::Result<()> {
    let chassis =
        Chassis::start(ServiceName::Orchestrator, sqlx::migrate!("../../migrations/orchestrator"))
            .await?;
    chassis.bus.run(rules::checkout());
    let routes = http::routes(&chassis);
    chassis.serve_internal(routes).await
}
