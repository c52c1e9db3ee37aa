//! Keeps the values of secret fields out of histories and the admin pages.

use serde_json::Value;

/// The text with each of these fields hidden, at any depth, if it mentions one.
///
/// Text that is not JSON is cut off at the first mention.
pub(crate) fn redact(text: &str, secrets: &[String]) -> Option<String> {
    let first = secrets.iter().filter_map(|secret| text.find(secret)).min()?;
    let Ok(mut value) = serde_json::from_str(text) else {
        return Some(format!("{}[hidden]", &text[..first]));
    };
    hide(&mut value, secrets);
    Some(value.to_string())
}

fn hide(value: &mut Value, secrets: &[String]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, secrets)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if secrets.contains(name) {
                    *field = "[hidden]".into()
                } else {
                    hide(field, secrets)
                }
            }
        }
        // It may be JSON itself.
        Value::String(text) => *text = redact(text, secrets).unwrap_or(std::mem::take(text)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_wherever_it_is() {
        let secrets = ["token".to_owned()];
        for text in [
            r#"{"card": {"token": "tok_1"}}"#,
            r#"[{"cards": [{"token": ["tok_1"]}]}]"#,
            r#"{"inner": "{\"token\": \"tok_1\"}"}"#,
            r#"{"token": "tok_1", cut off"#,
        ] {
            let shown = redact(text, &secrets).unwrap();
            assert!(shown.contains("[hidden]") && !shown.contains("tok_1"), "{shown}");
        }
        assert_eq!(redact(r#"{"name": "x"}"#, &secrets), None);
    }
}
