use sqlx::PgPool;

pub const PUBLICATION: &str = "sagabus_outbox";

/// A database has one, which the first replica to ask gets.
#[derive(sqlx::FromRow)]
pub struct Slot {
    pub name: String,
    pub is_taken: bool,
}

pub async fn slot(pool: &PgPool) -> sqlx::Result<Slot> {
    // The names of slots are shared by all the databases of a server.
    sqlx::query_as(
        "SELECT name, EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = name) AS is_taken
         FROM pg_database, concat('sagabus_', oid) AS name WHERE datname = current_database()",
    )
    .fetch_one(pool)
    .await
}

/// Not a migration, because only change data capture needs it and the right to create it.
pub async fn ensure_publication(pool: &PgPool) -> sqlx::Result<()> {
    sqlx::raw_sql(
        "DO $$ BEGIN
             IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = 'sagabus_outbox') THEN
                 CREATE PUBLICATION sagabus_outbox FOR TABLE sagabus.outbox (body) WITH (publish = 'insert');
             END IF;
         END $$",
    )
    .execute(pool)
    .await?;
    Ok(())
}
