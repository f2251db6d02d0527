use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// A failure of a store or lock. Its message names the cause and never holds a password.
#[derive(Clone, Debug)]
pub struct StoreError {
    kind: StoreErrorKind,
    cause: Arc<dyn Error + Send + Sync>,
}

/// What a caller can do about a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// The database is down, busy or full. The same call may work later.
    Unavailable,
    /// The URL, the credentials or the server's settings need changing.
    Configuration,
    /// The data is not ours, is damaged, or was written by a newer release. It was left untouched.
    Incompatible,
    /// The database will never accept this request.
    Rejected,
}

impl StoreError {
    /// An error that displays as `cause`, which is a message or another error.
    pub fn new(kind: StoreErrorKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, cause: cause.into().into() }
    }

    /// What a caller can do about it.
    #[must_use]
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}
