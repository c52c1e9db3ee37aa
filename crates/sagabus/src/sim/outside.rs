use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The outside world of a simulation, such as a provider's ledger. Give a clone to the fake that your calls use.
///
/// A call must not wait for anything: whatever may vary, it asks [`choose`](Self::choose) for.
pub struct Outside<W>(Arc<Mutex<Inner<W>>>);

pub(super) struct Inner<W> {
    pub state: W,
    /// The choices to make, by position. Past its end, the first option is taken.
    pub forced: Vec<usize>,
    pub made: Vec<Choice>,
}

#[derive(Clone)]
pub(super) struct Choice {
    pub subject: String,
    pub options: Vec<&'static str>,
    pub taken: usize,
}

impl<W> Outside<W> {
    /// A world that starts in this state.
    pub fn new(state: W) -> Self {
        Self(Arc::new(Mutex::new(Inner { state, forced: Vec::new(), made: Vec::new() })))
    }

    /// Reads or changes the state, from inside a call.
    pub fn with<T>(&self, act: impl FnOnce(&mut W) -> T) -> T {
        act(&mut self.lock().state)
    }

    /// One of the things that may happen. A search tries each. The first must be the one that a
    /// working world takes, since that is how a run is brought to its end.
    pub fn choose(&self, subject: &str, options: &[&'static str]) -> &'static str {
        let mut inner = self.lock();
        let taken = inner.forced.get(inner.made.len()).copied().unwrap_or(0);
        inner.made.push(Choice { subject: subject.to_owned(), options: options.to_vec(), taken });
        options[taken]
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner<W>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<W> Clone for Outside<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
