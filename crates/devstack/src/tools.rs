//! Installs the servers from conda-forge, once for each user.

use std::collections::HashSet;
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use indicatif::ProgressBar;
use rattler::install::{IndicatifReporter, Installer};
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, ChannelConfig, MatchSpec, ParseStrictness, RepoDataRecord, Subdir,
};
use rattler_repodata_gateway::Gateway;
use rattler_solve::{SolverImpl, SolverTask, resolvo};
use rattler_virtual_packages::{VirtualPackageOverrides, VirtualPackages};

use crate::{files, install_tls_provider};

/// The one package that we can do without. conda-forge builds it for x86-64 only.
pub(crate) const JAEGER: &str = "jaeger-all-in-one";
const PACKAGES: [&str; 3] =
    ["postgresql 18.*", "rabbitmq-server 4.2.*", "jaeger-all-in-one 1.31.*"];

const UNFIT_IN_TOOLS_DIR: &[char] = &[' ', '"', '$', '`', '\\'];

/// The installed programs.
#[derive(Clone, Debug)]
pub struct Tools {
    prefix: PathBuf,
}

impl Tools {
    /// Installs into `SAGASHOP_TOOLS_DIR`, or else the user's cache. Only the first call needs the network.
    pub async fn install() -> Result<Self> {
        install_tls_provider();
        let dir = tools_dir()?;
        let prefix = dir.join("servers");
        let marker = prefix.join("installed");
        let wanted = PACKAGES.join("\n");
        let is_installed = || fs::read_to_string(&marker).is_ok_and(|found| found == wanted);

        if !is_installed() {
            let _lock = lock(&dir).await?;
            // Whoever held the lock before us may have done the work.
            if !is_installed() {
                install_afresh(&prefix, &dir.join("downloads")).await.map_err(|error| {
                    if error.is::<Unavailable>() { error } else { error.context(advice(&dir)) }
                })?;
                fs::write(&marker, &wanted)?;
            }
        }
        Ok(Self { prefix })
    }

    /// The path of a program, such as `pg_dump`.
    pub fn bin(&self, program: &str) -> PathBuf {
        self.prefix.join("bin").join(program)
    }

    /// A `PATH` on which the servers' scripts find our Erlang before any other.
    pub(crate) fn search_path(&self) -> String {
        format!(
            "{}/bin:/usr/bin:/bin:{}",
            self.prefix.display(),
            env::var("PATH").unwrap_or_default()
        )
    }
}

fn tools_dir() -> Result<PathBuf> {
    let chosen = env::var_os("SAGASHOP_TOOLS_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let dir = chosen.or_else(|| Some(dirs::cache_dir()?.join("sagashop")));
    dir.context("this user has no cache folder")
        .and_then(|dir| {
            files::ensure_fit_for_rabbitmq(&dir, UNFIT_IN_TOOLS_DIR)?;
            files::private_dir(&dir)
        })
        .context("set SAGASHOP_TOOLS_DIR to a folder in which the servers can be installed")
}

async fn lock(dir: &Path) -> Result<File> {
    let file = File::create(dir.join("install.lock")).with_context(|| advice(dir))?;
    Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??)
}

/// Boxed, so that it is compiled here. An `async fn` is compiled where it is awaited: in the
/// binary, with optimisation, along with all of rattler that it uses.
fn install_afresh<'a>(prefix: &'a Path, downloads: &'a Path) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        // An interrupted install may have left anything here.
        files::remove_dir_if_present(prefix)?;

        let spinner = ProgressBar::new_spinner()
            .with_message("Looking up Postgres, RabbitMQ and Jaeger on conda-forge");
        spinner.enable_steady_tick(Duration::from_millis(100));
        let packages = resolve(downloads).await?;
        spinner.finish_and_clear();

        Installer::new()
            .with_package_cache(PackageCache::new(downloads.join("packages")))
            .with_reporter(IndicatifReporter::builder().finish())
            .install(prefix, packages)
            .await?;
        Ok(files::remove_dir_if_present(downloads)?)
    })
}

/// Picks versions of the servers, and of all that they need, which suit this machine.
async fn resolve(downloads: &Path) -> Result<Vec<RepoDataRecord>> {
    let platform = Subdir::current().ok_or(Unavailable("packages"))?;
    let channel =
        Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(downloads.into()))?;
    let gateway = Gateway::builder().with_cache_dir(downloads.join("index")).finish();
    let specs = parse(&PACKAGES)?;
    let available =
        gateway.query([channel], [platform, Subdir::NoArch], specs).recursive(true).await?;
    let records = available.repodata.iter().flat_map(|index| index.iter());
    let names: HashSet<_> =
        records.map(|record| record.package_record.name.as_normalized()).collect();
    let specs = parse(&installable(&names)?)?;

    let machine = VirtualPackages::detect(&VirtualPackageOverrides::default(), None)?;
    let virtual_packages = machine.into_generic_virtual_packages().collect();
    let task = SolverTask { specs, virtual_packages, ..SolverTask::from_iter(&available.repodata) };
    Ok(resolvo::Solver.solve(task)?.records)
}

fn parse(specs: &[&str]) -> Result<Vec<MatchSpec>> {
    specs.iter().map(|spec| Ok(MatchSpec::from_str(spec, ParseStrictness::Strict)?)).collect()
}

/// Those of our packages that are on offer.
fn installable(on_offer: &HashSet<&str>) -> Result<Vec<&'static str>, Unavailable> {
    let mut specs = Vec::new();
    for spec in PACKAGES {
        let name = spec.split_once(' ').map_or(spec, |(name, _)| name);
        if on_offer.contains(name) {
            specs.push(spec);
        } else if name != JAEGER {
            return Err(Unavailable(spec));
        }
    }
    Ok(specs)
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("conda-forge has no {0} for this platform; use `docker compose up`")]
struct Unavailable(&'static str);

fn advice(dir: &Path) -> String {
    format!(
        "cannot install Postgres, RabbitMQ and Jaeger from conda-forge into {}. Check the network (set HTTPS_PROXY \
         if you need a proxy) and that the folder has 1 GB free (SAGASHOP_TOOLS_DIR picks another), then try again. \
         Or use `docker compose up`",
        dir.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_jaeger_may_be_missing_from_a_platform() {
        let from = |names: &[&str]| installable(&names.iter().copied().collect());
        assert_eq!(from(&["postgresql", "rabbitmq-server", JAEGER]), Ok(PACKAGES.to_vec()));
        assert_eq!(from(&["postgresql", "rabbitmq-server"]), Ok(PACKAGES[..2].to_vec()));
        assert_eq!(from(&["postgresql", JAEGER]), Err(Unavailable(PACKAGES[1])));
    }
}
