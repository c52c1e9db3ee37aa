use std::collections::BTreeMap;

/// The rows that a batch loaded, and what its decisions made of them.
///
/// Changes come out in key order, so that two batches which insert the same keys cannot deadlock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rows<K, V> {
    stored: BTreeMap<K, V>,
    changed: BTreeMap<K, V>,
}

impl<K: Ord, V: PartialEq> Rows<K, V> {
    /// The row as the last decision left it.
    pub fn get(&self, key: &K) -> Option<&V> {
        self.changed.get(key).or_else(|| self.stored.get(key))
    }

    /// Adds or replaces a row.
    pub fn put(&mut self, key: K, row: V) {
        self.changed.insert(key, row);
    }

    /// Each row that differs from what was loaded: its key, what it was, and what it is.
    pub fn changes(&self) -> impl Iterator<Item = (&K, Option<&V>, &V)> {
        let rows = self.changed.iter().map(|(key, row)| (key, self.stored.get(key), row));
        rows.filter(|(_, before, after)| *before != Some(after))
    }

    /// The rows to INSERT, if any.
    ///
    /// Insert them plainly, never by upsert. A row that did not exist could not be locked, so the
    /// loser of a race must get a conflict, on which the bus runs its batch again.
    pub fn inserted(&self) -> Option<Vec<(&K, &V)>> {
        self.changes_where(|before| before.is_none())
    }

    /// The rows to UPDATE, if any.
    pub fn updated(&self) -> Option<Vec<(&K, &V)>> {
        self.changes_where(|before| before.is_some())
    }

    fn changes_where(&self, wanted: fn(Option<&V>) -> bool) -> Option<Vec<(&K, &V)>> {
        let rows = self.changes().filter(|(_, before, _)| wanted(*before));
        let rows: Vec<_> = rows.map(|(key, _, row)| (key, row)).collect();
        (!rows.is_empty()).then_some(rows)
    }
}

impl<K, V> Default for Rows<K, V> {
    fn default() -> Self {
        Self { stored: BTreeMap::new(), changed: BTreeMap::new() }
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Rows<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(loaded: I) -> Self {
        Self { stored: loaded.into_iter().collect(), changed: BTreeMap::new() }
    }
}

/// One field of every row, to bind as an array for `unnest`.
pub fn column<'a, R, T>(rows: &'a [R], field: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
