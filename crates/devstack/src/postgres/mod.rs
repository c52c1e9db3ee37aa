//! A Postgres server, with a role and a database for each service.

mod account;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use self::account::Account;
use crate::ports::remembered_port;
use crate::{Launch, Process, Signal, Tools, files};

/// `docker-compose.yml` has the same list.
const SETTINGS: &[&str] = &[
    "max_slot_wal_keep_size=1GB",
    "max_connections=300",
    "shared_buffers=256MB",
    "max_wal_size=4GB",
    "autovacuum_naptime=10s",
    "default_statistics_target=10",
    "jit=off",
];
const LOOPBACK_ONLY: &[&str] = &["listen_addresses=127.0.0.1", "unix_socket_directories="];
const SUPERUSER: &str = "postgres";
const PASSWORD_FILE: &str = "password";

/// How much Postgres logs. Only change data capture needs the larger, logical log.
#[derive(Clone, Copy, PartialEq)]
pub enum WalLevel {
    Default,
    Logical,
}

impl WalLevel {
    /// What services need that inherit this process's `SAGASHOP_RELAY`.
    pub fn from_env() -> Self {
        let is_cdc = env::var("SAGASHOP_RELAY").is_ok_and(|relay| relay.trim() == "cdc");
        if is_cdc { Self::Logical } else { Self::Default }
    }
}

#[derive(Debug)]
pub struct Postgres {
    pub process: Process,
    pub port: u16,
    password: String,
    psql: PathBuf,
    create_database: PathBuf,
}

impl Postgres {
    /// Starts the server that lives in `dir`, a folder of its own, creating it on first use.
    pub async fn start(tools: &Tools, dir: &Path, wal_level: WalLevel) -> Result<Self> {
        let dir = files::private_dir(dir)?;
        let account = Account::choose().await?;
        let password = files::secret(&dir, PASSWORD_FILE)?;
        let data = dir.join("data");
        if !data.exists() {
            initialise(tools, &account, &dir, &data).await.context("cannot initialise Postgres")?;
        }

        let port = remembered_port(&dir, "postgres")?;
        let launch = account
            .launch(tools.bin("postgres"))
            .env("PGDATA", data)
            .arg(format!("--port={port}"))
            .args(SETTINGS.iter().chain(LOOPBACK_ONLY).map(|setting| format!("--{setting}")))
            .args((wal_level == WalLevel::Logical).then_some("--wal_level=logical"))
            .log(dir.join("postgres.log"))
            // On SIGTERM it would wait for every client to leave.
            .stop_signal(Signal::SIGINT);
        let create_database =
            files::write_private(&dir, "create_database.sql", include_str!("create_database.sql"))?;
        let process = Process::spawn("postgres", launch)?;
        let postgres = Self { process, port, password, psql: tools.bin("psql"), create_database };
        postgres.ready().await?;
        Ok(postgres)
    }

    /// Waits until the server answers queries.
    pub async fn ready(&self) -> Result<()> {
        let probe = self.psql().arg("--command=SELECT");
        self.process.wait_until(|| probe.run()).await
    }

    pub fn admin_url(&self) -> String {
        self.url(SUPERUSER, &self.password)
    }

    /// Makes sure of a database that only the role of the same name can use, and returns its URL.
    pub async fn database(&self, name: &str) -> Result<String> {
        // Derived, so that it stays the same without being stored.
        let password = hex::encode(&Sha256::digest(format!("{}/{name}", self.password))[..16]);
        let psql = self.psql().arg(format!("--set=name={name}")).env("ROLE_PASSWORD", &password);
        let created = psql.arg("--file").arg(&self.create_database).run().await;
        created.with_context(|| format!("cannot create the database {name}"))?;
        Ok(self.url(name, &password))
    }

    fn url(&self, role: &str, password: &str) -> String {
        let role = urlencoding::encode(role);
        format!("postgres://{role}:{password}@127.0.0.1:{}/{role}?sslmode=disable", self.port)
    }

    fn psql(&self) -> Launch {
        Launch::new(&self.psql)
            .isolated()
            .args([
                "--no-psqlrc",
                "--set=ON_ERROR_STOP=1",
                "--host=127.0.0.1",
                "--username",
                SUPERUSER,
            ])
            .arg(format!("--port={}", self.port))
            .envs([("PGPASSWORD", self.password.as_str()), ("PGCONNECT_TIMEOUT", "10")])
    }
}

/// Works in a draft folder, so that an interrupted run leaves no half-made cluster in `data`.
async fn initialise(tools: &Tools, account: &Account, dir: &Path, data: &Path) -> Result<()> {
    let draft = data.with_extension("draft");
    files::remove_dir_if_present(&draft)?;
    account.take_ownership(&files::private_dir(&draft)?)?;
    account
        .launch(tools.bin("initdb"))
        .env("PGDATA", &draft)
        // `--locale` is checked against libc, and that of macOS may have no C.UTF-8.
        .args([
            "--encoding=UTF8",
            "--locale-provider=builtin",
            "--locale=C",
            "--builtin-locale=C.UTF-8",
        ])
        .args(["--auth=scram-sha-256", "--username", SUPERUSER, "--pwfile"])
        .arg(dir.join(PASSWORD_FILE))
        .run()
        .await?;
    Ok(fs::rename(draft, data)?)
}
