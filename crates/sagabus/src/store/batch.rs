//! The database, as one batch of inputs has it.

use std::any::Any;
use std::collections::HashMap;

use sqlx::{Connection, PgConnection, Postgres, Transaction};

use super::statement::{Statement, Written};
use crate::context::Context;

/// What a worker remembers of each [`Table`](crate::Table), by its name and key.
pub type Caches = HashMap<(&'static str, &'static str), Box<dyn Any + Send + Sync>>;
type AfterCommit = Box<dyn FnOnce(&mut Caches, i32) + Send + Sync>;

/// What [`load`](crate::Service::load) and [`save`](crate::Service::save) work through: pass it to a
/// [`Table`](crate::Table), or take its [`transaction`](Self::transaction) for SQL of your own.
pub struct Batch<'a> {
    connection: Option<&'a mut PgConnection>,
    transaction: Option<Transaction<'a, Postgres>>,
    pub(crate) service: &'a str,
    pub(crate) contexts: Vec<&'a Context>,
    /// Whether rows may be taken from the cache, to be checked when the batch is written.
    pub(crate) is_optimistic: bool,
    pub(crate) caches: &'a mut Caches,
    pub(crate) statement: Statement,
    pub(crate) after_commit: Vec<AfterCommit>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(
        connection: &'a mut PgConnection,
        caches: &'a mut Caches,
        service: &'a str,
        is_optimistic: bool,
    ) -> Self {
        let (contexts, statement, after_commit) = Default::default();
        Self {
            connection: Some(connection),
            transaction: None,
            service,
            contexts,
            is_optimistic,
            caches,
            statement,
            after_commit,
        }
    }

    /// The context of each input.
    pub fn contexts(&self) -> &[&'a Context] {
        &self.contexts
    }

    /// The batch's transaction, which begins when it is first asked for.
    pub async fn transaction(&mut self) -> sqlx::Result<&mut PgConnection> {
        if let Some(connection) = self.connection.take() {
            self.transaction = Some(connection.begin().await?);
        }
        self.connection()
    }

    pub(crate) fn connection(&mut self) -> sqlx::Result<&mut PgConnection> {
        let connection = self.transaction.as_deref_mut().or(self.connection.as_deref_mut());
        connection.ok_or(sqlx::Error::BeginFailed)
    }

    /// The statement comes last, so it fails if an error that was ignored has spoilt the transaction.
    pub(crate) async fn commit(mut self) -> sqlx::Result<Written> {
        let written = std::mem::take(&mut self.statement).execute(self.connection()?).await?;
        if let Some(transaction) = self.transaction {
            transaction.commit().await?;
        }
        self.after_commit.into_iter().for_each(|update| update(self.caches, written.version));
        Ok(written)
    }
}
