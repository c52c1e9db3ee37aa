use sqlx::PgConnection;

pub const PUBLICATION: &str = "sagabus_outbox";

/// A service has one, which the first replica to ask gets.
#[derive(sqlx::FromRow)]
pub struct Slot {
    pub name: String,
    pub is_taken: bool,
}

pub async fn slot(db: &mut PgConnection, service: &str) -> sqlx::Result<Slot> {
    // The names of slots are shared by all the databases of a server.
    sqlx::query_as(
        "SELECT name, EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = name) AS is_taken
         FROM pg_database, concat('sagabus_', oid, '_', hashtext($1)::oid) AS name WHERE datname = current_database()",
    )
    .bind(service)
    .fetch_one(db)
    .await
}

/// Not a migration, because only change data capture needs it and the right to create it.
pub async fn ensure_publication(db: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::raw_sql(
        "DO $$ BEGIN
             IF NOT EXISTS (SELECT FROM pg_publication_tables WHERE pubname = 'sagabus_outbox' AND 'service' = ANY(attnames)) THEN
                 DROP PUBLICATION IF EXISTS sagabus_outbox;
                 CREATE PUBLICATION sagabus_outbox FOR TABLE sagabus.outbox (id, body, service) WITH (publish = 'insert');
             END IF;
         END $$",
    )
    .execute(db)
    .await?;
    Ok(())
}
