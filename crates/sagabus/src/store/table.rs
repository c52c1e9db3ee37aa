//! Loading and saving rows by key, at the cost of one statement for a whole batch.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use sqlx::postgres::{PgHasArrayType, PgRow};
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, Decode, Encode, FromRow, PgPool, Postgres, Row, Type};

use super::batch::{Batch, Caches};
use super::statement::{Statement, join_by_key};
use crate::message::Payload;
use crate::rows::{Rows, column};

/// A worker remembers between this many rows of a table and twice as many.
const CACHED_ROWS: usize = 4096;

/// What a [`Table`] can be keyed by, such as `Uuid` or `String`.
pub trait Key:
    Clone
    + Ord
    + Hash
    + Send
    + Sync
    + Unpin
    + 'static
    + Type<Postgres>
    + PgHasArrayType
    + for<'a> Encode<'a, Postgres>
    + for<'a> Decode<'a, Postgres>
{
}
impl<T> Key for T where
    T: Clone
        + Ord
        + Hash
        + Send
        + Sync
        + Unpin
        + 'static
        + Type<Postgres>
        + PgHasArrayType
        + for<'a> Encode<'a, Postgres>
        + for<'a> Decode<'a, Postgres>
{
}

/// One of your own tables, for a [`Service`](crate::Service) to load and save.
///
/// Rows that were used lately come from memory. The statement that saves the batch checks that none
/// has changed in the database, by its `xmin`. If one has, the batch runs again, under locks.
pub struct Table<K, V> {
    name: &'static str,
    key: &'static str,
    read: fn(&PgRow) -> sqlx::Result<V>,
    /// None for a table that is only read.
    write: Option<fn(&mut Columns<K, V>)>,
    is_mostly_new: bool,
    is_final: fn(&V) -> bool,
    /// For the bus's own table of sagas, whose key also has the service and this name.
    pub(crate) saga: Option<&'static str>,
}

/// The columns that a [`Table`] writes, besides its key.
pub struct Columns<'a, K, V> {
    statement: &'a mut Statement,
    rows: &'a [(&'a K, &'a V)],
    is_insert: bool,
    names: Vec<&'static str>,
    arrays: Vec<String>,
    expressions: Vec<&'static str>,
}

impl<'a, K, V> Columns<'a, K, V> {
    /// A column that is written with every change to the row.
    pub fn set<T>(&mut self, name: &'static str, value: impl Fn(&'a V) -> T) -> &mut Self
    where
        T: Encode<'a, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        self.names.push(name);
        self.arrays.push(self.statement.bind(column(self.rows, |row| value(row.1))));
        self
    }

    /// A column that is written only when the row is inserted.
    pub fn set_once<T>(&mut self, name: &'static str, value: impl Fn(&'a V) -> T) -> &mut Self
    where
        T: Encode<'a, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        if self.is_insert { self.set(name, value) } else { self }
    }

    /// An assignment for every update, such as `revision = revision + 1`.
    pub fn on_update(&mut self, assignment: &'static str) -> &mut Self {
        self.expressions.push(assignment);
        self
    }
}

impl<K: Key, V: for<'r> FromRow<'r, PgRow>> Table<K, V> {
    /// A table with a unique column `key`. `write` names the other columns that are saved.
    pub const fn new(name: &'static str, key: &'static str, write: fn(&mut Columns<K, V>)) -> Self {
        Self::with(name, key, |row| V::from_row(row), Some(write))
    }

    /// A table that is only read, and so is never locked.
    pub const fn read_only(name: &'static str, key: &'static str) -> Self {
        Self::with(name, key, |row| V::from_row(row), None)
    }
}

impl<K: Key, V: Payload> Table<K, V> {
    /// A table that has each value in one column, `state jsonb`.
    pub const fn json(name: &'static str, key: &'static str) -> Self {
        let read = |row: &PgRow| Ok(row.try_get::<Json<V>, _>("state")?.0);
        Self::with(name, key, read, Some(|columns| _ = columns.set("state", Json)))
    }
}

impl<K, V> Table<K, V> {
    const fn with(
        name: &'static str,
        key: &'static str,
        read: fn(&PgRow) -> sqlx::Result<V>,
        write: Option<fn(&mut Columns<K, V>)>,
    ) -> Self {
        Self { name, key, read, write, is_mostly_new: false, is_final: |_| false, saga: None }
    }

    /// Takes a key that is not in memory to have no row yet, without looking. A wrong guess costs
    /// the batch a second run.
    pub const fn mostly_new(self) -> Self {
        Self { is_mostly_new: true, ..self }
    }

    /// Tells which rows will hardly be needed again, and so are not worth keeping in memory.
    pub const fn forget_when(self, is_final: fn(&V) -> bool) -> Self {
        Self { is_final, ..self }
    }
}

impl<K: Key, V: Clone + PartialEq + Send + Sync + 'static> Table<K, V> {
    /// The rows of these keys. Pass them to [`save`](Self::save) even if they do not change.
    pub async fn load(&self, batch: &mut Batch<'_>, keys: Vec<K>) -> sqlx::Result<Rows<K, V>> {
        let keys = BTreeSet::from_iter(keys);
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        let cache = cache_of::<K, V>(batch.caches, (self.name, self.key));
        for key in &keys {
            match cache.get(key).filter(|_| batch.is_optimistic) {
                Some((row, version)) => found.push((key.clone(), row.clone(), *version)),
                None if batch.is_optimistic && self.is_mostly_new => {}
                None => missing.push(key),
            }
        }
        if !missing.is_empty() {
            let read = self.select(batch, missing).await?;
            let cache = cache_of(batch.caches, (self.name, self.key));
            for (key, row, version) in &read {
                cache.set(key.clone(), (!(self.is_final)(row)).then(|| row.clone()), *version);
            }
            found.extend(read);
        }
        let versions: Vec<_> =
            found.iter().map(|(key, _, version)| (key.clone(), Some(*version))).collect();
        let mut rows: Rows<_, _> = found.into_iter().map(|(key, row, _)| (key, row)).collect();
        rows.assumed = keys.into_iter().map(|key| (key, None)).chain(versions).collect();
        Ok(rows)
    }

    async fn select(&self, batch: &mut Batch<'_>, keys: Vec<&K>) -> sqlx::Result<Vec<(K, V, i32)>> {
        let (Self { name, key, .. }, service) = (self, batch.service);
        let locks = !batch.is_optimistic && self.write.is_some();
        let scope = if self.saga.is_some() { "AND service = $2 AND name = $3" } else { "" };
        let lock = if locks { "FOR UPDATE" } else { "" };
        let mut select = sqlx::query(AssertSqlSafe(format!(
            "SELECT *, xmin::text::bigint FROM {name} WHERE {key} = ANY($1) {scope} ORDER BY {key} {lock}"
        )))
        .bind(keys);
        if let Some(saga) = self.saga {
            select = select.bind(service).bind(saga);
        }
        let db = if locks { batch.transaction().await? } else { batch.connection()? };
        let read = |row: PgRow| {
            Ok((row.try_get(*key)?, (self.read)(&row)?, row.try_get::<i64, _>("xmin")? as i32))
        };
        select.fetch_all(db).await?.into_iter().map(read).collect()
    }

    /// Writes the rows that changed, with the batch's other effects.
    pub fn save(&self, batch: &mut Batch<'_>, rows: &Rows<K, V>) {
        let (mut inserted, mut updated, mut unchanged) =
            (Vec::new(), Vec::new(), rows.assumed.clone());
        for (key, before, row) in rows.changes().filter(|_| self.write.is_some()) {
            unchanged.remove(key);
            if before.is_some() { updated.push((key, row)) } else { inserted.push((key, row)) }
        }
        let versions = column(&updated, |(key, _)| rows.assumed.get(key).copied().flatten());
        self.update(batch, &updated, versions);
        self.insert(batch, &inserted);
        if batch.is_optimistic && !unchanged.is_empty() {
            self.check(batch, unchanged.into_iter().unzip());
        }

        let keep =
            |(key, row): (&K, &V)| (key.clone(), (!(self.is_final)(row)).then(|| row.clone()));
        let (table, written) =
            ((self.name, self.key), Vec::from_iter(updated.into_iter().chain(inserted).map(keep)));
        batch.after_commit.push(Box::new(move |caches, version| {
            let cache = cache_of(caches, table);
            written.into_iter().for_each(|(key, row)| cache.set(key, row, version));
        }));
    }

    /// Never an upsert: a row that did not exist could not be locked, so the loser of a race must fail.
    fn insert(&self, batch: &mut Batch<'_>, rows: &[(&K, &V)]) {
        let service = batch.service;
        let Some(Columns { statement, names, arrays, .. }) =
            self.columns(&mut batch.statement, rows, true)
        else {
            return;
        };
        let (scope, values) = match self.saga {
            Some(saga) => (
                ", service, name",
                format!(", {}, {}", statement.bind(service), statement.bind(saga)),
            ),
            None => Default::default(),
        };
        let (name, names, arrays) = (self.name, names.join(", "), arrays.join(", "));
        statement.add(format!(
            "INSERT INTO {name} ({names}{scope}) SELECT *{values} FROM unnest({arrays})"
        ));
    }

    fn update(&self, batch: &mut Batch<'_>, rows: &[(&K, &V)], versions: Vec<Option<i32>>) {
        let service = batch.service;
        let Some(Columns { statement, names, arrays, expressions, .. }) =
            self.columns(&mut batch.statement, rows, false)
        else {
            return;
        };
        let assignments = names[1..].iter().map(|name| format!("{name} = new.{name}"));
        let assignments =
            Vec::from_iter(assignments.chain(expressions.into_iter().map(Into::into))).join(", ");
        let (versions, is_same_row) =
            (statement.bind(versions), self.is_same_row(statement, service));
        let (name, names, arrays) = (self.name, names.join(", "), arrays.join(", "));
        let update = format!(
            "UPDATE {name} AS old SET {assignments} FROM unnest({arrays}, {versions}) AS new ({names}, expected)
             WHERE {is_same_row} AND old.xmin = new.expected RETURNING 1"
        );
        statement.add_expecting(update, rows.len());
    }

    /// A row that was only read, or was taken to be absent, has shaped the decisions too.
    fn check(&self, batch: &mut Batch<'_>, (keys, versions): (Vec<K>, Vec<Option<i32>>)) {
        let (Self { name, key, .. }, statement) = (self, &mut batch.statement);
        let lock = if self.write.is_some() { "FOR SHARE" } else { "" };
        let is_same_row = self.is_same_row(statement, batch.service);
        let (keys, versions) = (statement.bind(keys), statement.bind(versions));
        let differences = format!(
            "SELECT FROM unnest({keys}, {versions}) AS new ({key}, expected)
             WHERE NOT coalesce((SELECT coalesce(old.xmin = expected, false) FROM {name} AS old WHERE {is_same_row} {lock}), expected IS NULL)"
        );
        statement.add_expecting(differences, 0);
    }

    fn is_same_row(&self, statement: &mut Statement, service: &str) -> String {
        let scope = self.saga.map_or("true".to_owned(), |saga| {
            format!(
                "old.service = {} AND old.name = {}",
                statement.bind(service),
                statement.bind(saga)
            )
        });
        join_by_key(&format!("old.{}", self.key), &format!("new.{}", self.key), &scope)
    }

    fn columns<'a>(
        &self,
        statement: &'a mut Statement,
        rows: &'a [(&'a K, &'a V)],
        is_insert: bool,
    ) -> Option<Columns<'a, K, V>> {
        let write = self.write.filter(|_| !rows.is_empty())?;
        let arrays = vec![statement.bind(column(rows, |row| row.0))];
        let mut columns = Columns {
            statement,
            rows,
            is_insert,
            names: vec![self.key],
            arrays,
            expressions: Vec::new(),
        };
        write(&mut columns);
        Some(columns)
    }

    /// Reads one row, outside any batch.
    pub async fn get(&self, pool: &PgPool, key: &K) -> sqlx::Result<Option<V>> {
        let select = AssertSqlSafe(format!("SELECT * FROM {} WHERE {} = $1", self.name, self.key));
        sqlx::query(select)
            .bind(key)
            .fetch_optional(pool)
            .await?
            .as_ref()
            .map(self.read)
            .transpose()
    }

    /// Reads the rows after a key, in key order, outside any batch.
    pub async fn page(&self, pool: &PgPool, after: &K, limit: i64) -> sqlx::Result<Vec<(K, V)>> {
        let Self { name, key, read, .. } = self;
        let select =
            AssertSqlSafe(format!("SELECT * FROM {name} WHERE {key} > $1 ORDER BY {key} LIMIT $2"));
        let rows = sqlx::query(select).bind(after).bind(limit).fetch_all(pool).await?;
        rows.iter().map(|row| Ok((row.try_get(*key)?, read(row)?))).collect()
    }
}

/// Rows with their versions. When the newer half is full, the older half is dropped.
struct Cache<K, V> {
    newer: HashMap<K, (V, i32)>,
    older: HashMap<K, (V, i32)>,
}

impl<K: Key, V> Cache<K, V> {
    fn get(&self, key: &K) -> Option<&(V, i32)> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    fn set(&mut self, key: K, row: Option<V>, version: i32) {
        self.older.remove(&key);
        match row {
            Some(row) => drop(self.newer.insert(key, (row, version))),
            None => drop(self.newer.remove(&key)),
        }
        if self.newer.len() > CACHED_ROWS {
            self.older = std::mem::take(&mut self.newer);
        }
    }
}

fn cache_of<'a, K: Key, V: Send + Sync + 'static>(
    caches: &'a mut Caches,
    table: (&'static str, &'static str),
) -> &'a mut Cache<K, V> {
    let empty = || Box::new(Cache::<K, V> { newer: HashMap::new(), older: HashMap::new() }) as _;
    let cache = caches.entry(table).or_insert_with(empty);
    cache.downcast_mut().expect("a service reads each table by each key as one type")
}
