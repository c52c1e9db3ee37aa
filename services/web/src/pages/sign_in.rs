//! Where the operator hands the token to the browser.

use maud::{Markup, html};

use super::layout;

pub async fn page() -> Markup {
    let content = html! {
        form #sign-in .card.narrow {
            h1 { "Sign in" }
            p.muted { "Operations are for the operator. " code { "sagashop token" } " prints the token, and a link that signs you in." }
            // Without a name, so that it can never end up in an address.
            label { "Operator token" input #token type="password" required autofocus autocomplete="current-password"; }
            button.primary { "Sign in" }
        }
    };
    layout::page("Sign in", Some("sign-in.js"), content)
}
