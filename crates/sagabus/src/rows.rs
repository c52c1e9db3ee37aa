use std::collections::BTreeMap;
use std::fmt;

/// The rows that a batch loaded, and what its decisions made of them.
///
/// Changes come out in key order, so that two batches which write the same keys cannot deadlock.
#[derive(Clone)]
pub struct Rows<K, V> {
    stored: BTreeMap<K, V>,
    changed: BTreeMap<K, V>,
    /// The keys that a [`Table`](crate::Table) took on trust, with the version that each must have.
    pub(crate) assumed: BTreeMap<K, Option<i32>>,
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

    /// Every row as the last decision left it, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.stored.iter().chain(&self.changed).collect::<BTreeMap<_, _>>().into_iter()
    }

    /// Each row that differs from what was loaded: its key, what it was, and what it is.
    pub fn changes(&self) -> impl Iterator<Item = (&K, Option<&V>, &V)> {
        let rows = self.changed.iter().map(|(key, row)| (key, self.stored.get(key), row));
        rows.filter(|(_, before, after)| *before != Some(after))
    }
}

impl<K, V> Default for Rows<K, V> {
    fn default() -> Self {
        Self { stored: BTreeMap::new(), changed: BTreeMap::new(), assumed: BTreeMap::new() }
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Rows<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(loaded: I) -> Self {
        Self { stored: loaded.into_iter().collect(), ..Self::default() }
    }
}

impl<K: Ord + fmt::Debug, V: PartialEq + fmt::Debug> fmt::Debug for Rows<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// One field of every row, to bind as an array for `unnest`.
pub fn column<'a, R, T>(rows: &'a [R], field: impl FnMut(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
