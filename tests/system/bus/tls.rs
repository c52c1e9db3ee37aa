//! Both servers behind TLS, with certificates from a private CA.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use devstack::{Postgres, RabbitMq, Tools, WalLevel, free_port};
use sagabus::Bus;
use sqlx::{AssertSqlSafe, PgPool};

use super::recorder::Note::Forward;
use super::recorder::Recorder;
use super::rig::{Rig, until_down, until_ready};
use crate::harness::{scratch, servers, until};

/// Writes `ca.pem`, and `server.pem` and `server.key` for loopback.
fn make_certificates(tools: &Tools, dir: &Path) -> Result<()> {
    for arguments in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let output = std::process::Command::new(tools.bin("openssl"))
            .args("req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '))
            .args(arguments.split(' '))
            .current_dir(dir)
            .output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}

async fn start_postgres(tools: &Tools, dir: &Path) -> Result<Postgres> {
    let postgres = Postgres::start(tools, &dir.join("postgres"), WalLevel::Default).await?;
    let (admin, dir) = (PgPool::connect(&postgres.admin_url()).await?, dir.display());
    for sql in [
        format!("ALTER SYSTEM SET ssl_cert_file = '{dir}/server.pem'"),
        format!("ALTER SYSTEM SET ssl_key_file = '{dir}/server.key'"),
        "ALTER SYSTEM SET ssl = on".into(),
        "SELECT pg_reload_conf()".into(),
    ] {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&admin).await?;
    }
    let is_on = || sqlx::query_scalar("SELECT current_setting('ssl')::bool").fetch_one(&admin);
    until(|| async { Ok(is_on().await?) }).await?;
    Ok(postgres)
}

async fn start_rabbitmq(tools: &Tools, dir: &Path, tls_port: u16) -> Result<RabbitMq> {
    let (home, dir) = (dir.join("rabbitmq"), dir.display());
    let settings = format!(
        "listeners.ssl.default = 127.0.0.1:{tls_port}\n\
         ssl_options.certfile = {dir}/server.pem\n\
         ssl_options.keyfile = {dir}/server.key\n"
    );
    fs::create_dir_all(home.join("conf.d"))?;
    fs::write(home.join("conf.d/tls.conf"), settings)?;
    RabbitMq::start(tools, &home).await
}

#[tokio::test]
async fn a_private_ca_is_trusted_when_it_is_given_and_not_otherwise() -> Result<()> {
    let (servers, dir, tls_port) = (servers().await?, scratch()?, free_port()?);
    let (tools, dir) = (&servers.tools, dir.path());
    make_certificates(tools, dir)?;
    let (postgres, rabbitmq) =
        tokio::try_join!(start_postgres(tools, dir), start_rabbitmq(tools, dir, tls_port))?;
    let mut rig = Rig::on(&postgres, &rabbitmq).await?;
    let amqp_url = rig.amqp_url.replace(&format!(":{}/", rabbitmq.port), &format!(":{tls_port}/"));
    rig.broker().urls = vec![amqp_url.replace("amqp:", "amqps:")];
    let database_url = rig.database_url.replace("sslmode=disable", "sslmode=verify-full");

    let wary = Bus::start(PgPool::connect_lazy(&database_url)?, rig.config.clone());
    until_down(&wary, "postgres", "UnknownIssuer").await?;
    until_down(&wary, "rabbitmq publisher", "UnknownIssuer").await?;
    wary.shutdown().await;

    let ca = dir.join("ca.pem");
    rig.broker().ca_certificate = Some(fs::read_to_string(&ca)?);
    let pool = PgPool::connect(&format!("{database_url}&sslrootcert={}", ca.display())).await?;
    let recorder = Recorder::serve(Bus::start(pool, rig.config.clone()));
    until_ready(&recorder.bus).await?;
    recorder.submit(Forward(1)).await?;
    rig.assert_records([1]).await
}
