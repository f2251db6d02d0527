use super::Timestamp;

/// A small named value that the engines of one machine share, such as the next start that a rate allows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell {
    /// How often it was written.
    pub revision: u64,
    /// The engine's data, which is empty at revision 0.
    pub body: Vec<u8>,
    /// The store's time.
    pub now: Timestamp,
}
