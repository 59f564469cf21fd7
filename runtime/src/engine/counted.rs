//! Counted init and shutdown. `tests/model.rs` checks this file under loom.

use super::sync::{Arc, Mutex, lock};

/// A value that exists while it has users, and their number.
pub struct Counted<T>(pub Mutex<Option<(Arc<T>, u64)>>);

/// What [`Counted::release`] found.
pub enum Released<T> {
    NoUser,
    OthersRemain,
    Last(Arc<T>),
}

impl<T> Counted<T> {
    /// Counts one more user, if the value exists.
    pub fn acquire_existing(&self) -> Option<Arc<T>> {
        let mut current = lock(&self.0);
        let (value, users) = current.as_mut()?;
        *users += 1;
        Some(Arc::clone(value))
    }

    /// Counts a user. `new` becomes the value unless there is one, and is otherwise dropped with no
    /// lock held.
    pub fn acquire(&self, new: T) -> Arc<T> {
        let new = Arc::new(new);
        let mut current = lock(&self.0);
        let (value, users) = current.get_or_insert_with(|| (Arc::clone(&new), 0));
        *users += 1;
        Arc::clone(value)
    }

    pub fn release(&self) -> Released<T> {
        let mut current = lock(&self.0);
        match current.take() {
            None => Released::NoUser,
            Some((value, 1)) => Released::Last(value),
            Some((value, users)) => {
                *current = Some((value, users - 1));
                Released::OthersRemain
            }
        }
    }

    pub fn get(&self) -> Option<Arc<T>> {
        lock(&self.0).as_ref().map(|(value, _)| Arc::clone(value))
    }
}
