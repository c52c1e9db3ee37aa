use anyhow::Result;
use chassis::Settings;
use percent_encoding::percent_decode_str;
use serde_json::json;
use url::Url;

use crate::locate::DataDir;
use crate::output::Output;

/// Print the operator token, a link that signs you in, and RabbitMQ's user and password
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<bool> {
    let stack = args.data_dir.client()?.stack;
    let public_url = Some(Settings::from_env()?.public_url).filter(|url| !url.is_empty());
    let (token, link) = (
        &stack.operator_token,
        sign_in_link(public_url.as_ref().unwrap_or(&stack.url), &stack.operator_token),
    );
    let (mut text, mut json) =
        (format!("{token}\n{link}"), json!({"token": token, "sign_in_url": link}));
    if let Some((user, password)) = credentials(&stack.amqp_url) {
        text += &format!("\nRabbitMQ: {user} / {password}");
        json["rabbitmq"] = json!({"user": user, "password": password});
    }
    args.output.print_as(text, &json)?;
    Ok(true)
}

fn credentials(url: &str) -> Option<(String, String)> {
    let url = Url::parse(url).ok()?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(url.username()), decode(url.password()?)))
}

/// The token is in the fragment, which browsers keep out of requests, logs and referrers.
pub fn sign_in_link(site: &str, token: &str) -> String {
    format!(
        "{site}/sign-in#{}",
        url::form_urlencoded::Serializer::new(String::new()).append_pair("token", token).finish()
    )
}
