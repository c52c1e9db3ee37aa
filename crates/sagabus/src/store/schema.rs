use sqlx::PgPool;
use sqlx::migrate::Migrator;

use crate::Error;

static MIGRATOR: Migrator = sqlx::migrate!();

/// Creates or upgrades the `sagabus` schema. Replicas may call it at the same time.
pub async fn migrate(pool: &PgPool) -> Result<(), Error> {
    let mut migrator = Migrator::with_migrations(MIGRATOR.iter().cloned().collect());
    migrator.create_schema("sagabus");
    migrator.dangerous_set_table_name("sagabus.migrations");
    // A lock that ends with the transaction also works through a transaction pooler.
    migrator.set_locking(false).set_ignore_missing(true);
    let mut tx = pool.begin().await?;
    sqlx::query("SELECT pg_advisory_xact_lock(hashtext('sagabus.migrations'))")
        .execute(&mut *tx)
        .await?;
    migrator.run_direct(None, &mut *tx, false).await?;
    Ok(tx.commit().await?)
}

/// The version and SQL of each migration, in order, for teams that run migrations themselves.
pub fn migrations() -> impl Iterator<Item = (i64, &'static str)> {
    MIGRATOR.iter().map(|migration| (migration.version, migration.sql.as_str()))
}
