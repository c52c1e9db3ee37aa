//! The user that Postgres runs as. It refuses to be root, so root runs it as `nobody`.

use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use nix::unistd::{User, geteuid};

use crate::Launch;

/// Either lets `nobody` through a private parent folder such as `/root`, whose mode is not ours to change.
/// The first gives no right to write; the second is for containers, which lack the first.
const CAPABILITIES: [&str; 2] = ["dac_read_search", "dac_override"];

pub enum Account {
    Ours,
    Nobody { uid: u32, gid: u32, capability: &'static str },
}

impl Account {
    pub async fn choose() -> Result<Self> {
        if !geteuid().is_root() {
            return Ok(Self::Ours);
        }
        let nobody = User::from_name("nobody")?
            .context("Postgres cannot run as root, and there is no user `nobody`")?;
        for capability in CAPABILITIES {
            let account =
                Self::Nobody { uid: nobody.uid.as_raw(), gid: nobody.gid.as_raw(), capability };
            if account.launch("true".into()).run().await.is_ok() {
                return Ok(account);
            }
        }
        bail!(
            "Postgres cannot run as root, and `setpriv` cannot switch user here. Install util-linux, or do not be root"
        )
    }

    pub fn launch(&self, program: PathBuf) -> Launch {
        let launch = match self {
            Self::Ours => Launch::new(program),
            Self::Nobody { uid, gid, capability } => Launch::new("setpriv")
                .args([format!("--reuid={uid}"), format!("--regid={gid}")])
                .args([
                    format!("--inh-caps=+{capability}"),
                    format!("--ambient-caps=+{capability}"),
                ])
                // Without the secure bit, access(2) ignores the capability.
                .args(["--securebits=+no_setuid_fixup", "--clear-groups", "--no-new-privs"])
                .arg(program),
        };
        launch.isolated()
    }

    pub fn take_ownership(&self, path: &Path) -> Result<()> {
        if let Self::Nobody { uid, gid, .. } = *self {
            chown(path, Some(uid), Some(gid))
                .with_context(|| format!("cannot give {} to `nobody`", path.display()))?;
        }
        Ok(())
    }
}
