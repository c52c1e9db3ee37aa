//! A small set that is copied, compared and hashed as one pointer.

use std::collections::BTreeSet;

use internment::Intern;

use crate::services::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Set<T: Value>(Intern<BTreeSet<T>>);

impl<T: Value + Ord + Copy> Set<T> {
    pub fn new() -> Self {
        Self(Intern::default())
    }

    pub fn iter(self) -> impl Iterator<Item = T> {
        self.0.as_ref().iter().copied()
    }

    pub fn insert(&mut self, item: T) {
        if !self.iter().any(|member| member == item) {
            self.0 = Intern::new(self.iter().chain([item]).collect());
        }
    }
}
