use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under these mutexes, so poison never marks a half-made change.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
