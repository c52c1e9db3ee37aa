use anyhow::{Context, Result};
use contracts::api::{NewItem, NewOrder, Settlement};
use contracts::{DeadlineSeconds, PaymentMethod, Quantity, Style};
use lab::story::Story;

use crate::locate::DataDir;
use crate::output::Output;

/// Place an order, and print its steps, its outcome and its trace link
///
/// It succeeds when the order settles, whether confirmed or cancelled.
#[derive(clap::Args)]
pub struct Args {
    /// What to buy, such as `MUG` or `MUG:2 TEE`
    #[arg(value_name = "SKU[:QUANTITY]", default_value = "MUG", value_parser = item)]
    items: Vec<NewItem>,
    /// A test card, such as pm_card_visa_chargeDeclined or pm_sandbox_slow
    #[arg(long, alias = "payment-method", default_value = "pm_card_visa")]
    card: String,
    /// How to run the checkout
    #[arg(long, default_value_t, value_parser = super::one_of::<Style>(), ignore_case = true)]
    saga: Style,
    /// How long the order may stay undecided
    #[arg(long, default_value = "60s", value_parser = super::duration)]
    deadline: std::time::Duration,
    /// The Idempotency-Key [default: a random one]
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    data_dir: DataDir,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args) -> Result<bool> {
    // Parsed here, because clap's error would repeat a card number.
    let payment_method: PaymentMethod =
        args.card.parse().map_err(|cause| anyhow::anyhow!("--card {cause}"))?;
    let deadline = args
        .deadline
        .as_secs()
        .try_into()
        .ok()
        .and_then(DeadlineSeconds::new)
        .context("--deadline must be from 1s to 1h")?;
    let order = NewOrder {
        items: args.items,
        payment_method,
        saga: Some(args.saga),
        deadline_seconds: Some(deadline),
        expected_total: None,
    };

    let client = args.data_dir.client()?;
    let order = client.place(&order, args.key.as_deref(), 0).await?;
    let waiting = crate::output::progress().with_message(format!("waiting for order {}", order.id));
    let story = Story::of(&client, &order).await?;
    drop(waiting);
    args.output.print(&story)?;
    Ok(story.order.settlement == Settlement::Done)
}

fn item(text: &str) -> Result<NewItem, String> {
    let (sku, quantity) = text.split_once([':', '=']).unwrap_or((text, "1"));
    let quantity = quantity.trim().parse().ok().and_then(Quantity::new);
    Ok(NewItem {
        sku: sku.parse()?,
        quantity: quantity.ok_or(format!("the quantity must be from 1 to {}", Quantity::MAX))?,
    })
}
