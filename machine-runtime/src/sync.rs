//! Small tools for shared state.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under these mutexes, so poison never marks a half-made change.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Reads on from the name of whatever panicked.
pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    format!("panicked: {}", text.unwrap_or("(no message)"))
}

/// Runs the user's code. `what` names it for the error, as in "a guard".
pub(crate) fn caught<T>(what: &str, code: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| Err(format!("{what} {}", panic_message(&*panic))))
}

/// The one source of randomness, so that a seed replays a simulation.
pub(crate) struct RandomSource(Mutex<fastrand::Rng>);

impl RandomSource {
    /// `fastrand` would seed itself from the time and the thread, which two processes can share.
    pub fn new(seed: Option<u64>) -> Self {
        Self(Mutex::new(fastrand::Rng::with_seed(seed.unwrap_or_else(|| RandomState::new().hash_one(())))))
    }

    /// A number that nobody else has, and that fits a signed column.
    pub fn token(&self) -> u64 {
        locked(&self.0).u64(..) >> 1
    }

    pub fn fraction(&self) -> f64 {
        locked(&self.0).f64()
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        locked(&self.0).shuffle(items);
    }
}
