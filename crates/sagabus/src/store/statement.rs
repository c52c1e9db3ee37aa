//! All the writes of a batch as the parts of one `WITH` query: one round trip, and atomic by itself.

use std::fmt::Write;

use sqlx::postgres::PgArguments;
use sqlx::{Arguments, AssertSqlSafe, Encode, PgConnection, Postgres, Type};
use uuid::Uuid;

/// No two parts may write the same row. Each table's module adds the methods that write to it.
#[derive(Default)]
pub struct Statement {
    parts: Vec<String>,
    conditions: Vec<String>,
    /// The parts whose ids are returned.
    reporting: Vec<usize>,
    arguments: PgArguments,
    error: Option<sqlx::error::BoxDynError>,
}

#[derive(Default)]
pub struct Written {
    /// The `xmin` of every row that was written.
    pub version: i32,
    pub ids: Vec<Uuid>,
}

impl Statement {
    /// Returns the placeholder for a value.
    pub fn bind<'a>(&mut self, value: impl Encode<'a, Postgres> + Type<Postgres>) -> String {
        self.error = self.arguments.add(value).err().or(self.error.take());
        format!("${}", self.arguments.len())
    }

    pub fn add(&mut self, sql: String) {
        self.parts.push(sql);
    }

    /// Adds a part that must return this many rows, or the statement fails with a conflict.
    pub fn add_expecting(&mut self, sql: String, rows: usize) {
        let rows = self.bind(rows as i64);
        self.conditions.push(format!("(SELECT count(*) FROM part{}) = {rows}", self.parts.len()));
        self.add(sql);
    }

    /// Adds a part that returns ids, for [`Written::ids`].
    pub fn add_reporting(&mut self, sql: String) {
        self.reporting.push(self.parts.len());
        self.add(sql);
    }

    pub async fn execute(self, db: &mut PgConnection) -> sqlx::Result<Written> {
        if let Some(error) = self.error {
            return Err(sqlx::Error::Encode(error));
        }
        let mut sql = String::with_capacity(4096);
        for (n, part) in self.parts.iter().enumerate() {
            let _ = write!(sql, "{} part{n} AS ({part})", if n == 0 { "WITH" } else { "," });
        }
        sql.push_str(" SELECT CASE WHEN true");
        self.conditions.iter().for_each(|condition| _ = write!(sql, " AND {condition}"));
        sql.push_str(
            " THEN pg_current_xact_id()::text::bigint ELSE sagabus.conflict() END, '{}'::uuid[]",
        );
        self.reporting.iter().for_each(|n| _ = write!(sql, " || ARRAY(TABLE part{n})"));
        // Safe, because values are bound, and all other text is a constant of the program.
        let query = sqlx::query_as_with(AssertSqlSafe(sql), self.arguments);
        // Read to the end, since outside a transaction the commit comes after the row.
        let rows: Vec<(i64, Vec<Option<Uuid>>)> = query.fetch_all(db).await?;
        let (xid, ids) = rows.into_iter().next().ok_or(sqlx::Error::RowNotFound)?;
        Ok(Written { version: xid as i32, ids: ids.into_iter().flatten().collect() })
    }
}

/// The condition `column = value AND rest`, in a form that an index can serve only by looking up each value.
///
/// Given the plain form and a table that looked empty, Postgres reads the whole index, and the whole
/// batch again for each row.
pub fn join_by_key(column: &str, value: &str, rest: &str) -> String {
    format!("{column} = ANY(ARRAY[{value}]) AND ({rest}) IS TRUE")
}
