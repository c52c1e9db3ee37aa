//! The routes under `/api`. Each is declared once, for the router and for its OpenAPI description.

mod audit;
pub mod door;
pub mod failed;
pub mod faults;
mod forward;
pub mod history;
mod orders;
pub mod parameters;
mod products;
pub mod status;
mod stock;

use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Site;
use crate::specs::openapi;

pub fn routes(site: &Arc<Site>) -> OpenApiRouter {
    let for_guests = OpenApiRouter::with_openapi(openapi::preface())
        .routes(routes!(orders::place))
        .routes(routes!(orders::show))
        .routes(routes!(orders::cancel))
        .routes(routes!(history::show))
        .routes(routes!(products::search))
        .routes(routes!(products::show))
        .routes(routes!(stock::show))
        .routes(routes!(status::readiness));
    let mut for_the_operator = OpenApiRouter::new()
        .routes(routes!(orders::list))
        .routes(routes!(orders::throughput))
        .routes(routes!(orders::payments))
        .routes(routes!(products::edit))
        .routes(routes!(products::rebuild))
        .routes(routes!(stock::list))
        .routes(routes!(stock::receive))
        .routes(routes!(stock::reservations))
        .routes(routes!(status::list))
        .routes(routes!(audit::show, audit::start))
        .routes(routes!(failed::list))
        .routes(routes!(failed::groups))
        .routes(routes!(failed::retry))
        .routes(routes!(failed::discard))
        .routes(routes!(failed::retry_group))
        .routes(routes!(failed::discard_group))
        .routes(routes!(faults::list, faults::start, faults::stop))
        .routes(routes!(faults::log))
        .route_layer(from_fn_with_state(
            site.chassis.operator_token.clone(),
            chassis::token::require,
        ));
    openapi::require_token(for_the_operator.get_openapi_mut());
    for_guests.merge(for_the_operator).with_state(site.clone())
}
