//! What surrounds every page, and the page for a problem.

use axum::response::{IntoResponse, Response};
use chassis::http::Problem;
use maud::{DOCTYPE, Markup, html};

const SECTIONS: [(&str, &str); 5] = [
    ("Shop", "/"),
    ("Compare", "/compare"),
    ("Operations", "/operations"),
    ("Products", "/operations/products"),
    ("API", "/docs"),
];

pub fn page(title: &str, script: Option<&str>, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Sagashop" }
                link rel="icon" href="/assets/logo.svg";
                @for sheet in ["theme", "site", "pages", "diagram"] {
                    link rel="stylesheet" href={"/assets/" (sheet) ".css"};
                }
                @if let Some(script) = script {
                    script type="module" src={"/assets/" (script)} {}
                }
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.masthead {
                    a.brand href="/" { img src="/assets/logo.svg" alt="" width="26" height="26"; "Sagashop" }
                    nav aria-label="Sections" {
                        @for (name, path) in SECTIONS {
                            a href=(path) aria-current=[(name == title).then_some("page")] { (name) }
                        }
                    }
                }
                main #main {
                    noscript { p.notice { "Buttons and live updates need JavaScript." } }
                    (content)
                }
                p #toast role="alert" {}
            }
        }
    }
}

/// A problem, for a person to read.
pub struct Sorry(Problem);

impl From<Problem> for Sorry {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Sorry {
    fn into_response(self) -> Response {
        let Problem { status, detail, .. } = self.0;
        let title = status.canonical_reason().unwrap_or_default();
        let content = html! {
            section.card.narrow {
                h1 { (title) }
                p.sentence { (detail) "." }
                a.button href="/" { "Back to the shop" }
            }
        };
        (status, page(title, None, content)).into_response()
    }
}
