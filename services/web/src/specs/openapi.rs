//! What the OpenAPI document says of many routes at once. The rest is beside each handler.

use contracts::api::ProblemDocument;
use utoipa::ToSchema;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Response};

const OPERATOR: &str = "operator";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Sagashop",
        description = "A guest needs no credentials: an order's id is the key to it. Routes with a \
                       lock need the token that `sagashop token` prints. Amounts are in cents.",
    ),
    tags(
        (name = "orders"), (name = "products"), (name = "stock"),
        (name = "operations"), (name = "failed messages"), (name = "lab"),
    ),
    components(schemas(ProblemDocument)),
)]
struct Preface;

pub fn preface() -> OpenApi {
    let mut api = <Preface as utoipa::OpenApi>::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme(OPERATOR, bearer);
    api
}

pub fn require_token(api: &mut OpenApi) {
    for operation in operations(api) {
        operation.security = Some(vec![SecurityRequirement::new(OPERATOR, [""; 0])]);
        may_answer(operation, "401", "The operator token is missing or wrong");
    }
}

/// Any route can fail, and every failure is a problem document.
pub fn with_problems(mut api: OpenApi) -> OpenApi {
    let problem = Content::new(Some(Ref::from_schema_name(ProblemDocument::name())));
    for operation in operations(&mut api) {
        may_answer(operation, "4XX", "The request is refused; `detail` says why");
        may_answer(operation, "5XX", "A part of the shop is down or overloaded");
        for (status, response) in &mut operation.responses.responses {
            if let (true, RefOr::T(response)) = (status.starts_with(['4', '5']), response) {
                response.content.insert("application/problem+json".into(), problem.clone().into());
            }
        }
    }
    api
}

fn may_answer(operation: &mut Operation, status: &str, meaning: &str) {
    operation.responses.responses.insert(status.to_owned(), Response::new(meaning).into());
}

fn operations(api: &mut OpenApi) -> impl Iterator<Item = &mut Operation> {
    let paths = api.paths.paths.values_mut();
    paths
        .flat_map(|path| [&mut path.get, &mut path.put, &mut path.post, &mut path.delete])
        .flatten()
}
