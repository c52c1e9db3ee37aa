//! Finds the running stack.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chassis::{Settings, token};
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
        let stack = match settings.web_url.first() {
            Some(url) if !path.exists() => {
                let (provider_url, provider_key) = settings.provider()?;
                StackFile {
                    url: url.clone(),
                    operator_token: token::operator_token(&settings)?,
                    provider_url: provider_url.to_owned(),
                    provider_key: provider_key.to_owned(),
                    ..StackFile::default()
                }
            }
            _ => {
                let advice = "start one with `sagashop up` and wait until it is ready, or name its folder with \
                              --data-dir; under Compose, run `docker compose exec web sagashop …`";
                ensure!(path.exists(), "no stack is ready in {}: {advice}", dir.display());
                let file = std::fs::read(&path)?;
                serde_json::from_slice(&file)
                    .with_context(|| format!("cannot read {}", path.display()))?
            }
        };
        Client::new(stack)
    }
}
