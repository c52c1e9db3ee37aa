//! `/docs`: Swagger UI, served from the binary.

use axum::Router;
use axum::routing::get;
use maud::{Markup, html};
use utoipa_swagger_ui::SwaggerUi;

use super::layout;

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::from(SwaggerUi::new("/swagger-ui")).route("/docs", get(page))
}

async fn page() -> Markup {
    let content = html! {
        link rel="stylesheet" href="/swagger-ui/swagger-ui.css";
        script src="/swagger-ui/swagger-ui-bundle.js" {}
        h1 { "API" }
        p.lead {
            "Generated from the code: " a href="/openapi.json" { "openapi.json" } " for HTTP, and "
            a href="/asyncapi.json" { "asyncapi.json" } " for the messages."
        }
        #swagger {}
    };
    layout::page("API", Some("docs.js"), content)
}
