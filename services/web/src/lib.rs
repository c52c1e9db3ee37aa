//! Web is the one public port. It owns the pages, access control, the catalogue, and lab mode's faults.
//!
//! Everything else it forwards to the service that owns it, or composes from several.

mod api;
mod catalogue;
mod diagram;
mod pages;
mod poison;
mod sampling;
mod specs;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use chassis::Chassis;
use chassis::http::Upstream;
use contracts::ServiceName;
use contracts::api::AuditRun;
use tokio::sync::watch;

pub async fn run() -> anyhow::Result<()> {
    let chassis = Chassis::start(ServiceName::Web, sqlx::migrate!("../../migrations/web")).await?;
    let site = Arc::new(Site {
        order: chassis.upstream(ServiceName::Order)?,
        inventory: chassis.upstream(ServiceName::Inventory)?,
        payment: chassis.upstream(ServiceName::Payment)?,
        orchestrator: chassis.upstream(ServiceName::Orchestrator)?,
        web: chassis.upstream(ServiceName::Web)?,
        door: api::door::Door::new(),
        audit: Default::default(),
        chassis: chassis.clone(),
    });
    catalogue::start(&site);
    tokio::spawn(poison::send_while_asked(chassis.clone()));

    let traced =
        from_fn_with_state(sampling::Sampler::new(&chassis.settings), sampling::trace_some);
    let (api, description) = api::routes(&site).split_for_parts();
    let routes = api
        .route_layer(traced)
        .merge(specs::routes(description))
        .merge(pages::routes(&site))
        .merge(chassis.internal(Router::new()));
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
    door: api::door::Door,
    audit: watch::Sender<AuditRun>,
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
