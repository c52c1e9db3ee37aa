use axum::Json;
use contracts::api::Page;
use serde::{Deserialize, Serialize};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 2000;

/// `?after=` and `?limit=`. Lists are paged by key, so a page costs the same wherever it is.
#[derive(Serialize, Deserialize)]
pub struct Paging<K> {
    pub after: Option<K>,
    pub limit: Option<u32>,
}

impl<K: ToString> Paging<K> {
    fn size(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT) as usize
    }

    /// How many rows to read: one more than fits, to learn whether there is a next page.
    pub fn fetch(&self) -> i64 {
        self.size() as i64 + 1
    }

    pub fn page<T>(
        &self,
        rows: impl IntoIterator<Item = T>,
        key: impl Fn(&T) -> K,
    ) -> Json<Page<T>> {
        let mut rows = rows.into_iter();
        let items: Vec<_> = rows.by_ref().take(self.size()).collect();
        let next = rows.next().and(items.last()).map(|last| key(last).to_string());
        Json(Page { items, next })
    }
}
