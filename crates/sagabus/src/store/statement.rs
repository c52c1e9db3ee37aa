use sqlx::postgres::PgArguments;
use sqlx::{Arguments, AssertSqlSafe, Encode, PgConnection, Postgres, Type};

/// Writes that share one round trip, as the parts of one `WITH` query, since sqlx cannot pipeline.
/// No two of them may touch the same row. Each table's module adds the methods that write to it.
#[derive(Default)]
pub struct Statement {
    parts: Vec<&'static str>,
    arguments: PgArguments,
}

impl Statement {
    /// Adds a write, in which each `?` stands for the next value that is bound.
    pub fn and(mut self, sql: &'static str) -> Self {
        self.parts.push(sql);
        self
    }

    pub fn bind<'a>(mut self, value: impl Encode<'a, Postgres> + Type<Postgres>) -> Self {
        self.arguments.add(value).expect("ids, times and text always encode");
        self
    }

    /// Counts the rows of the last write.
    pub async fn execute(self, tx: &mut PgConnection) -> sqlx::Result<u64> {
        let Some((last, others)) = self.parts.split_last() else { return Ok(0) };
        let named = others.iter().zip(1..).map(|(part, n)| format!("write_{n} AS ({part})"));
        let sql = match others {
            [] => last.to_string(),
            _ => format!("WITH {} {last}", named.collect::<Vec<_>>().join(", ")),
        };
        let numbered = sql.split_inclusive('?').zip(1..);
        let sql: String = numbered.map(|(text, n)| text.replace('?', &format!("${n}"))).collect();
        Ok(sqlx::query_with(AssertSqlSafe(sql), self.arguments).execute(tx).await?.rows_affected())
    }
}
