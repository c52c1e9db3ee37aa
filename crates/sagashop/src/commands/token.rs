use anyhow::Result;
use chassis::Settings;
use serde_json::json;

use crate::locate::DataDir;
use crate::output::Output;

/// Print the operator token and, on the next line, a link that signs you in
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
    args.output
        .print_as(format_args!("{token}\n{link}"), &json!({"token": token, "sign_in_url": link}))?;
    Ok(true)
}

/// The token is in the fragment, which browsers keep out of requests, logs and referrers.
pub fn sign_in_link(site: &str, token: &str) -> String {
    format!(
        "{site}/sign-in#{}",
        url::form_urlencoded::Serializer::new(String::new()).append_pair("token", token).finish()
    )
}
