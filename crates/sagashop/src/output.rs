//! Results go to stdout, as text or JSON. Progress goes to stderr, and only to a terminal.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;

#[derive(clap::Args)]
pub struct Output {
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Output {
    pub fn print(&self, result: &(impl Display + Serialize)) -> anyhow::Result<()> {
        self.print_as(result, result)
    }

    pub fn print_as(&self, text: impl Display, json: &impl Serialize) -> anyhow::Result<()> {
        let text = if self.json { serde_json::to_string_pretty(json)? } else { text.to_string() };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}

pub fn progress() -> ProgressBar {
    let line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    line.enable_steady_tick(Duration::from_millis(250));
    line
}
