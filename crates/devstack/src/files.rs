//! What the servers keep on disk besides their data.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

/// Creates a folder that other users cannot enter, and returns its absolute path.
pub fn private_dir(dir: &Path) -> Result<PathBuf> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    created.with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(path::absolute(dir)?)
}

/// Replaces a file in one step, with one that other users cannot read.
pub fn write_private(dir: &Path, name: &str, contents: &str) -> Result<PathBuf> {
    let path = dir.join(name);
    let mut draft =
        NamedTempFile::new_in(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
    draft.write_all(contents.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    Ok(path)
}

/// Reads a secret, which is generated on first use.
pub fn secret(dir: &Path, name: &str) -> Result<String> {
    let path = dir.join(name);
    if !path.exists() {
        write_private(dir, name, &hex::encode(rand::random::<[u8; 16]>()))?;
    }
    let secret = fs::read_to_string(&path);
    Ok(secret.with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
}

pub fn remove_dir_if_present(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

/// RabbitMQ pastes its paths into shell commands and patterns, and then hangs or fails without saying why.
pub fn ensure_fit_for_rabbitmq(dir: &Path, unfit: &[char]) -> Result<()> {
    let dir = path::absolute(dir)?;
    match dir.to_string_lossy().chars().find(|found| found.is_control() || unfit.contains(found)) {
        Some(found) => {
            bail!("RabbitMQ cannot work in a path that holds {found:?}: {}", dir.display())
        }
        None => Ok(()),
    }
}
