//! Web is the one public port. It owns access control, the catalogue's search, and lab mode's faults.
//!
//! Everything else it forwards to the service that owns it, or composes from several.

mod access;
mod api;
mod catalogue;
mod mermaid;
mod poison;
mod sampling;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use chassis::Chassis;
use chassis::http::Upstream;
use contracts::ServiceName;

pub async fn run() -> anyhow::Result<()> {
    let chassis = Chassis::start(ServiceName::Web, sqlx::migrate!("../../migrations/web")).await?;
    let site = Arc::new(Site {
        order: chassis.upstream(ServiceName::Order)?,
        inventory: chassis.upstream(ServiceName::Inventory)?,
        payment: chassis.upstream(ServiceName::Payment)?,
        orchestrator: chassis.upstream(ServiceName::Orchestrator)?,
        web: chassis.upstream(ServiceName::Web)?,
        chassis: chassis.clone(),
    });
    catalogue::start(&site);
    tokio::spawn(poison::send_while_asked(chassis.clone()));

    let traced =
        from_fn_with_state(sampling::Sampler::new(&chassis.settings), sampling::trace_some);
    let routes = api::routes(&site).route_layer(traced).merge(chassis.internal(Router::new()));
    chassis.serve(routes).await
}

/// What every route is given.
struct Site {
    chassis: Chassis,
    order: Upstream,
    inventory: Upstream,
    payment: Upstream,
    orchestrator: Upstream,
    /// Itself, so that its own status and failed messages are read like any other's.
    web: Upstream,
}

type Shared = axum::extract::State<Arc<Site>>;

impl Site {
    fn participants(&self) -> [&Upstream; 4] {
        [&self.order, &self.inventory, &self.payment, &self.orchestrator]
    }

    fn services(&self) -> impl Iterator<Item = &Upstream> {
        self.participants().into_iter().chain([&self.web])
    }
}
