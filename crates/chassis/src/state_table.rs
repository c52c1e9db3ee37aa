use std::marker::PhantomData;

use sagabus::{Payload, Rows, column};
use sqlx::postgres::PgHasArrayType;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, Decode, Encode, PgConnection, PgPool, Postgres, Type};

use crate::http::Paging;

/// A table of two columns, a uuid key and `state jsonb`: one state machine in each row.
pub struct StateTable<K, S> {
    name: &'static str,
    key: &'static str,
    row: PhantomData<(K, S)>,
}

impl<K, S> StateTable<K, S>
where
    K: Copy + Ord + ToString + Send + Sync + Unpin + Type<Postgres> + PgHasArrayType,
    K: for<'a> Encode<'a, Postgres> + for<'a> Decode<'a, Postgres>,
    S: Payload + PartialEq + Unpin,
{
    pub const fn new(name: &'static str, key: &'static str) -> Self {
        Self { name, key, row: PhantomData }
    }

    /// Reads the rows that exist, and locks them in key order.
    pub async fn load(&self, tx: &mut PgConnection, keys: Vec<K>) -> sqlx::Result<Rows<K, S>> {
        if keys.is_empty() {
            return Ok(Rows::default());
        }
        let select = self.sql(
            "SELECT {key}, state FROM {table} WHERE {key} = ANY($1) ORDER BY {key} FOR UPDATE",
        );
        let rows = sqlx::query_as(select).bind(keys).fetch_all(tx).await?;
        Ok(rows.into_iter().map(|(key, Json(state))| (key, state)).collect())
    }

    pub async fn save(&self, tx: &mut PgConnection, rows: &Rows<K, S>) -> sqlx::Result<()> {
        let insert =
            "INSERT INTO {table} ({key}, state) SELECT * FROM unnest($1::uuid[], $2::jsonb[])";
        let update = "UPDATE {table} SET state = new.value
                      FROM unnest($1::uuid[], $2::jsonb[]) AS new (key, value) WHERE {key} = new.key";
        for (statement, rows) in [(insert, rows.inserted()), (update, rows.updated())] {
            if let Some(rows) = rows {
                let (keys, states) =
                    (column(&rows, |row| *row.0), column(&rows, |row| Json(row.1)));
                sqlx::query(self.sql(statement)).bind(keys).bind(states).execute(&mut *tx).await?;
            }
        }
        Ok(())
    }

    pub async fn get(&self, pool: &PgPool, key: K) -> sqlx::Result<Option<S>> {
        let state =
            sqlx::query_scalar(self.sql("SELECT state FROM {table} WHERE {key} = $1")).bind(key);
        Ok(state.fetch_optional(pool).await?.map(|Json(state)| state))
    }

    pub async fn page(&self, pool: &PgPool, paging: &Paging<K>) -> sqlx::Result<Vec<(K, S)>> {
        let select = "SELECT {key}, state FROM {table}
                      WHERE {key} > coalesce($1, '00000000-0000-0000-0000-000000000000'::uuid) ORDER BY {key} LIMIT $2";
        let rows = sqlx::query_as(self.sql(select))
            .bind(paging.after)
            .bind(paging.fetch())
            .fetch_all(pool)
            .await?;
        Ok(rows.into_iter().map(|(key, Json(state))| (key, state)).collect())
    }

    /// Safe, because every part is a constant of the program.
    fn sql(&self, template: &'static str) -> AssertSqlSafe<String> {
        AssertSqlSafe(template.replace("{table}", self.name).replace("{key}", self.key))
    }
}
