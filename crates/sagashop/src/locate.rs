//! Finds the running stack.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chassis::Settings;
use contracts::StackFile;
use lab::Client;

#[derive(clap::Args)]
pub struct DataDir {
    /// The stack's folder [default: `sagashop` in your user's data folder]
    #[arg(long, env = "SAGASHOP_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DataDir {
    pub fn path(&self) -> Result<PathBuf> {
        let default = || Some(dirs::data_dir()?.join("sagashop"));
        self.data_dir.clone().or_else(default).context("there is no home folder; pass --data-dir")
    }

    /// By the `stack.json` of `sagashop up`; or, inside a container, by the services' own settings.
    pub fn client(&self) -> Result<Client> {
        let dir = self.path()?;
        let path = dir.join(StackFile::NAME);
        let settings = Settings::from_env()?;
        if !path.exists() && !settings.web_url.is_empty() {
            return Client::new(settings.stack()?);
        }
        let advice = "start one with `sagashop up` and wait until it is ready, or name its folder with \
                      --data-dir; under Compose, run `docker compose exec web sagashop …`";
        ensure!(path.exists(), "no stack is ready in {}: {advice}", dir.display());
        let stack = serde_json::from_slice(&std::fs::read(&path)?);
        Client::new(stack.with_context(|| format!("cannot read {}", path.display()))?)
    }
}
