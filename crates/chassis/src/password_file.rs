//! Passwords that come in files, as container secrets do.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

/// Puts the password that `file` holds into each URL.
pub fn apply<'a>(file: &Path, urls: impl IntoIterator<Item = &'a mut String>) -> Result<()> {
    let password = std::fs::read_to_string(file)
        .with_context(|| format!("cannot read the password in {}", file.display()))?;
    let password = utf8_percent_encode(password.trim_end_matches(['\r', '\n']), NON_ALPHANUMERIC);
    for url in urls {
        let unfit = || anyhow!("the password in {} needs a URL with a host", file.display());
        let mut parsed = Url::parse(url).map_err(|_| unfit())?;
        parsed.set_password(Some(&password.to_string())).map_err(|()| unfit())?;
        *url = parsed.into();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_with_odd_characters_stays_a_password() -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, "a@b/c%41 é\n")?;
        let mut url = "amqp://shop:former@broker:5672/%2F".to_owned();
        apply(file.path(), [&mut url])?;
        assert_eq!(url, "amqp://shop:a%40b%2Fc%2541%20%C3%A9@broker:5672/%2F");
        Ok(())
    }
}
