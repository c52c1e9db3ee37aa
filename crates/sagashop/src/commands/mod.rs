//! One module for each command. Each tells whether what it checks holds.

mod audit;
#[cfg(feature = "devstack")]
mod chaos;
mod demo;
mod fault;
mod health;
mod load;
mod order;
mod serve;
mod token;
#[cfg(feature = "devstack")]
mod up;

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::IntoEnumIterator;

#[derive(clap::Subcommand)]
pub enum Command {
    #[cfg(feature = "devstack")]
    Up(up::Args),
    Order(order::Args),
    Demo(demo::Args),
    Load(load::Args),
    Audit(audit::Args),
    #[cfg(feature = "devstack")]
    Chaos(chaos::Args),
    Fault(fault::Args),
    Token(token::Args),
    Serve(serve::Args),
    Health(health::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<bool> {
        match self {
            #[cfg(feature = "devstack")]
            Self::Up(args) => up::run(args).await,
            Self::Order(args) => order::run(args).await,
            Self::Demo(args) => demo::run(args).await,
            Self::Load(args) => load::run(args).await,
            Self::Audit(args) => audit::run(args).await,
            #[cfg(feature = "devstack")]
            Self::Chaos(args) => chaos::run(args).await,
            Self::Fault(args) => fault::run(args).await,
            Self::Token(args) => token::run(args),
            Self::Serve(args) => serve::run(args).await,
            Self::Health(args) => health::run(args).await,
        }
    }
}

/// Parses an enum, and lists its values in the help and in errors.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: IntoEnumIterator
        + Into<&'static str>
        + FromStr<Err = strum::ParseError>
        + Clone
        + Send
        + Sync
        + 'static,
{
    PossibleValuesParser::new(T::iter().map(Into::into)).try_map(|name| name.parse::<T>())
}

fn per_second(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.01..=1e6).contains(rate))
        .ok_or("must be a number from 0.01 to 1000000")
}

/// "90s" or "2m". A bare number is seconds.
fn duration(text: &str) -> Result<std::time::Duration, humantime::DurationError> {
    text.parse().map(std::time::Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
