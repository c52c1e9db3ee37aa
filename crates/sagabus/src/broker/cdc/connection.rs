use std::time::Duration;

use percent_encoding::percent_decode_str;
use pgwire_replication::{ReplicationConfig, SslMode, TlsConfig};
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use crate::error::Failure;
use crate::store::replication::PUBLICATION;

const ACKNOWLEDGE_EVERY: Duration = Duration::from_secs(1);
/// How soon Postgres frees the slot of a process that has gone silent.
const SESSION: &str = "-c wal_sender_timeout=10s";

/// Connects as the pool does.
pub fn config(pool: &PgConnectOptions, slot: &str) -> Result<ReplicationConfig, Failure> {
    // sqlx shows the password and the certificates only in a URL.
    let url = pool.to_url_lossy();
    let password = percent_decode_str(url.password().unwrap_or_default()).decode_utf8()?;
    let file = |name| {
        let (_, value) = url.query_pairs().find(|(key, _)| key == name)?;
        Some(value.trim_start_matches("file: ").into())
    };
    let tls = TlsConfig {
        mode: match pool.get_ssl_mode() {
            PgSslMode::Prefer if cfg!(feature = "cdc-tls") => SslMode::Prefer,
            PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer => SslMode::Disable,
            _ if !cfg!(feature = "cdc-tls") => return Err("TLS needs the feature `cdc-tls`".into()),
            PgSslMode::Require => SslMode::Require,
            PgSslMode::VerifyCa => SslMode::VerifyCa,
            PgSslMode::VerifyFull => SslMode::VerifyFull,
        },
        ca_pem_path: file("sslrootcert"),
        client_cert_pem_path: file("sslcert"),
        client_key_pem_path: file("sslkey"),
        sni_hostname: None,
    };
    let host = pool.get_socket().and_then(|folder| folder.to_str()).unwrap_or(pool.get_host());
    let (user, database) = (pool.get_username(), pool.get_database());
    Ok(ReplicationConfig::new(host, user, password, database.unwrap_or(user), slot, PUBLICATION)
        .with_port(pool.get_port())
        .with_tls(tls)
        .with_options(SESSION)
        .with_status_interval(ACKNOWLEDGE_EVERY)
        .with_wakeup_interval(ACKNOWLEDGE_EVERY))
}
